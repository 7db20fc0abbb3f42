/* A loaded ELF object, read in place: no lock, no allocation, and no other object's symbols. */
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

struct omh_object {
	const char *name;
	uintptr_t base;
	const Elf64_Phdr *segments;
	size_t segment_count;
};

/* From its ELF header in memory. False if that is not one. */
bool omh_object_read(struct omh_object *object, const char *name, const void *header);

/* Whether it has a note of this owner. */
bool omh_object_has_note(const struct omh_object *object, const char *owner);

/* Each of these gives an empty span where there is none. */
struct omh_span omh_object_text(const struct omh_object *object, size_t index);
struct omh_span omh_object_symbol(const struct omh_object *object, const char *name);
/* The function around an address, by the unwind table. */
struct omh_span omh_object_function(const struct omh_object *object, const uint8_t *address);
/* From the first function in that table to the last. The rest of the text may be constants. */
struct omh_span omh_object_code(const struct omh_object *object);

#endif
