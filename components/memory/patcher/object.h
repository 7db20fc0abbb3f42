/*
 * A loaded ELF object, read in place: no lock, no allocation, and no other object's symbols.
 * Whatever its tables say, nothing is read outside its readable segments.
 */
#ifndef OMH_OBJECT_H
#define OMH_OBJECT_H

#include <link.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct omh_span {
	uint8_t *start, *end;
};

static inline bool omh_span_has(struct omh_span span, const void *address)
{
	return (uintptr_t)address >= (uintptr_t)span.start &&
	       (uintptr_t)address < (uintptr_t)span.end;
}

static inline size_t omh_span_length(struct omh_span span)
{
	return (uintptr_t)span.end - (uintptr_t)span.start;
}

struct omh_object {
	const char *name;
	uintptr_t base;
	const Elf64_Phdr *segments;
	size_t segment_count;
};

/* From its ELF header, at the start of a readable page. False if that is not one. */
bool omh_object_read(struct omh_object *object, const char *name, const void *header);

/* Whether all its code is in segments that can be read and cannot be written. */
bool omh_object_has_plain_text(const struct omh_object *object);
/* Whether the loader writes addresses into that code. */
bool omh_object_relocates_text(const struct omh_object *object);
bool omh_object_has_unwind_table(const struct omh_object *object);
/* Whether it has a note of this owner. */
bool omh_object_has_note(const struct omh_object *object, const char *owner);
/* Whether it needs a symbol of this name from another object. */
bool omh_object_imports(const struct omh_object *object, const char *name);
/* An empty string if it has none. */
const char *omh_object_soname(const struct omh_object *object);

/* Each of these gives an empty span where there is none. */
struct omh_span omh_object_text(const struct omh_object *object, size_t index);
struct omh_span omh_object_symbol(const struct omh_object *object, const char *name);
/* The function around an address, by the unwind table. */
struct omh_span omh_object_function(const struct omh_object *object, const uint8_t *address);
/* A text segment without the tables and constants that some linkers put around the code. */
struct omh_span omh_object_code(const struct omh_object *object, struct omh_span text);

static inline bool omh_object_defines(const struct omh_object *object, const char *name)
{
	return omh_object_symbol(object, name).start;
}

#endif
