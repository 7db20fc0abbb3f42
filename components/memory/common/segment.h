/* How far a System V segment reaches, which shmdt is not told. Hook context, general registers. */
#ifndef OMH_SEGMENT_H
#define OMH_SEGMENT_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* A reader of /proc/self/maps that needs no line buffer. Set base, and zero the rest. */
struct omh_segment {
	uintptr_t base, end; /* end stays 0 while nothing is attached at base */
	bool has_holes;	     /* other mappings may lie between its pieces */
	bool has_lines;

	bool is_shared;
	unsigned field;
	uintptr_t value, start, stop, offset;
};

/* Takes the text in pieces of any size. */
void omh_segment_parse(struct omh_segment *segment, const char *text, size_t length);
/* Parses this process's mappings. False if they cannot be read. */
bool omh_segment_read(struct omh_segment *segment);

#endif
