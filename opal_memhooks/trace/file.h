/* The file behind the trace. Only the owner of trace.c's writer lock may use any of this. */
#ifndef OMH_TRACE_FILE_H
#define OMH_TRACE_FILE_H

#include <stdbool.h>

#include "trace/text.h"

extern struct omh_trace_file {
	int fd;			  /* -1 until the file is created */
	int error;		  /* the errno that ended it */
	struct omh_output output; /* text that is not written yet */
} omh_trace_file;

/* Creates the file of a checked pattern, unless it is open already. Whether it is a new one. */
bool omh_trace_file_open(const char *pattern);

/* The rest is for hook context. */
void omh_trace_file_create(void);
void omh_trace_file_write(void);
/* The error, as a clause. */
const char *omh_trace_file_cause(void);
/* In the child of a fork, which is left with no file. */
void omh_trace_file_forked(void);

#endif
