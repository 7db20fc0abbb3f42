/* From the arguments of omh report to streams of text: files, folders and gzip. */
#ifndef OMH_SOURCES_H
#define OMH_SOURCES_H

#include "contrib/trace/reader.h"

#define DEFAULT_TRACES "omh-*.trace"

/* Starts as zeros. */
struct sources {
	char **paths;
	size_t count;
};

/* Each gives 0, or an exit status after a message. A folder stands for the traces in it. */
int sources_add(struct sources *sources, const char *path);
int sources_add_default(struct sources *sources);
/* Puts numbered names in order, and drops a name that was given twice. */
void sources_sort(struct sources *sources);
void sources_free(struct sources *sources);

/* As reader_open, and unpacks gzip. */
int sources_open(struct reader *reader, const char *path);
/* Whether it is a regular file that begins as a trace does. */
bool sources_is_trace(const char *path);

#endif
