/* What users type. The tools compile this in too, so that a size means the same everywhere. */
#ifndef OMH_TEXT_H
#define OMH_TEXT_H

#include <stdbool.h>
#include <stddef.h>

struct omh_text {
	const char *start;
	size_t length;
};
struct omh_text omh_text_trim(const char *start, size_t length);
/* Whatever its case. */
bool omh_text_is(struct omh_text text, const char *word);
/* Whether it looks like a slip for the name: mistyped, reordered, cut short or added to. */
bool omh_text_resembles(struct omh_text text, const char *name);
/* Of NAME or NAME=VALUE: the name after OMH_ or OPAL_MEMHOOKS_. With neither, start is NULL. */
struct omh_text omh_setting_stem(const char *variable);

/* Both give NULL, or what is wrong. */
const char *omh_parse_flag(const char *value, bool *flag);
const char *omh_parse_size(const char *value, size_t *size);

#endif
