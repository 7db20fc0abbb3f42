/* From the logs of a job's processes to what omh check says. */
#ifndef OMH_CHECK_SUMMARY_H
#define OMH_CHECK_SUMMARY_H

#include <jansson.h>
#include <stdbool.h>

/* The document of omh-check(1). Removes the folder. whole_job: no launcher started omh itself.
 * has_failed: the status of the program was not 0. */
json_t *check_summarise(const char *folder, bool whole_job, bool has_failed);

#endif
