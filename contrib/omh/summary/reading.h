/* Reads one job record. Any user may have written the file, so nothing in it is taken on trust. */
#ifndef OMH_SUMMARY_READING_H
#define OMH_SUMMARY_READING_H

#include <jansson.h>

#include "components/bridge/job/verdict.h"

/* The numbers that a summary adds up, by their names in a record. */
enum record_count {
	RECORD_RANKS,
	RECORD_UNPROTECTED_RANKS,
	RECORD_HITS,
	RECORD_MISSES,
	RECORD_REGISTERED_AGAIN,
	RECORD_PREVENTED,
	RECORD_COUNTS
};
extern const char *const record_count_names[RECORD_COUNTS];

struct record {
	json_t *document; /* holds the texts; the caller drops it */
	const char *program, *user, *job, *step, *cause, *registered_again_cause;
	enum verdict_kind verdict;
	uint64_t uid, began, peak_pinned_bytes, counts[RECORD_COUNTS];
	bool would_gain;
	uint64_t gain_percent;
};

/* NULL, or why the open file is no record that we can use. That text lasts until the next call. */
const char *record_read(struct record *record, int fd);

#endif
