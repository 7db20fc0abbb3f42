/* The process's mappings, from /proc. Hook context, general registers. */
#ifndef OMH_MAPS_H
#define OMH_MAPS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct omh_mapping {
	uintptr_t start, end;
	uint64_t device, inode, offset; /* of its file, and of start in that */
	bool shared;
	bool anonymous; /* and private: no other process can take its pages */
};

/* Gives false to end the walk. */
typedef bool omh_mapping_fn(const struct omh_mapping *mapping, void *arg);

/* Visits the mappings that end above from, lowest first. False if /proc cannot be read. */
bool omh_maps_walk(uintptr_t from, omh_mapping_fn *visit, void *arg);

/* The text form, a byte at a time. Only the head of a line is kept; start with length 0. */
struct omh_maps_parser {
	size_t length;
	char head[128];
};
/* True when the byte ends a well-formed line. */
bool omh_maps_feed(struct omh_maps_parser *parser, char byte, struct omh_mapping *mapping);

#endif
