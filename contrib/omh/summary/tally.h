/* Adds records up, in memory that does not grow with their number. */
#ifndef OMH_SUMMARY_TALLY_H
#define OMH_SUMMARY_TALLY_H

#include "reading.h"

void tally_add(const struct record *record);
void tally_skip(const char *path, const char *why);

/* The document of omh summary --json, which omh-summary(1) describes. */
json_t *tally_document(void);

#endif
