/* What the reader of a report should know about its traces. One fault is told once for them all. */
#ifndef OMH_NOTICES_H
#define OMH_NOTICES_H

#include "recording.h"

/* notices is an object that starts empty. Notices with the same format are of one kind. */
__attribute__((format(printf, 3, 4))) void notices_add(json_t *notices, const char *file,
						       const char *format, ...);
void notices_add_recording(json_t *notices, const struct recording *recording, uint64_t min_size);
/* Appends a sentence of each kind to the list. */
void notices_list(json_t *notices, json_t *list);

#endif
