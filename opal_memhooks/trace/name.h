/* From OMH_TRACE to a file's name. omh run compiles this in too, to try the name before a job. */
#ifndef OMH_TRACE_NAME_H
#define OMH_TRACE_NAME_H

#include <stdbool.h>

#include "trace/text.h"

#define OMH_TRACE_DEFAULT "omh-%n.%r.trace"

/* Which process of which job this is. What no launcher tells is empty. */
struct omh_trace_origin {
	char rank[12], ranks[12];
	char job[64];	  /* the scheduler's */
	char launch[128]; /* the same in all ranks of one mpirun or srun */
	char host[256];
};
void omh_trace_read_origin(struct omh_trace_origin *origin);

/* The pattern that a value of OMH_TRACE stands for, or NULL if it means off. */
const char *omh_trace_pattern(const char *setting);
/* 0, or a negative errno through omh_set_error. */
int omh_trace_check_pattern(const char *pattern, bool *has_pid);
/* Fills in a checked pattern, and makes the folders that it asks for. Hook context. */
void omh_trace_make_name(struct omh_output *name, const char *pattern,
			 const struct omh_trace_origin *origin, const char *program);

#endif
