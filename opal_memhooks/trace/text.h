/* Builds the trace's text without stdio, so that a hook can. What does not fit is left out. */
#ifndef OMH_TRACE_TEXT_H
#define OMH_TRACE_TEXT_H

#include <stddef.h>
#include <stdint.h>

struct omh_output {
	char *text; /* always ends in a zero */
	size_t size, used;
};

void omh_put_char(struct omh_output *output, char c);
void omh_put(struct omh_output *output, const char *string);
void omh_put_number(struct omh_output *output, const char *label, uint64_t value, unsigned base);
/* Percent-encoded, so that no name can end a field or a line, or lead to another folder. */
void omh_put_name(struct omh_output *output, const char *label, const char *name);

#endif
