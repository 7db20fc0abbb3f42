/* The text of /proc/self/maps, a byte at a time. Hook context, general registers. */
#ifndef OMH_MAPS_TEXT_H
#define OMH_MAPS_TEXT_H

#include "private.h"

#define OMH_MAPS_LINE 384

/* Only the head of a line is kept; start with length 0. */
struct omh_maps_parser {
	size_t length;
	char head[OMH_MAPS_LINE];
};
/* True when the byte ends a well-formed line. The mapping's name lies in the parser. */
bool omh_maps_feed(struct omh_maps_parser *parser, char byte, struct omh_mapping *mapping);

#endif
