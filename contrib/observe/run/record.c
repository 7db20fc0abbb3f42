/* What omh run does with each buffer that the MPI wrappers hand it, and what it notes besides. */
#include <errno.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "contrib/observe/mpi/observer.h"
#include "preload.h"
#include "stacks.h"
#include "trace/trace.h"

static size_t min_size;

static size_t option(const char *variable, size_t unset)
{
	const char *value = getenv(variable);

	return value ? strtoull(value, NULL, 10) : unset;
}

/* What the report's advice depends on. */
static void note_settings(void)
{
	static const char *const variables[] = {
		"MALLOC_MMAP_MAX_",	  "MALLOC_TRIM_THRESHOLD_",    "UCX_RCACHE_ENABLE",
		"UCX_RCACHE_MAX_REGIONS", "UCX_RCACHE_MAX_SIZE",       "FI_MR_CACHE_MAX_COUNT",
		"FI_MR_CACHE_MAX_SIZE",	  "OMPI_MCA_mpi_leave_pinned",
	};
	/* That bridge turns a runtime's cache off on purpose, and serves it from ours. */
	const char *preloads = getenv("LD_PRELOAD");
	const bool is_bridged = preloads && strstr(preloads, "libopal_memhooks_verbs");
	char head[80];

	for (size_t i = 0; i < sizeof(variables) / sizeof(*variables); i++) {
		const char *value = getenv(variables[i]);

		snprintf(head, sizeof(head), "setting => # text:%s=", variables[i]);
		if (value && !(is_bridged && strncmp(variables[i], "MALLOC_", 7) != 0))
			omh_trace_note(head, value);
	}
	snprintf(head, sizeof(head), "threshold => # size:%zu", min_size);
	omh_trace_note(head, "");
}

static void start(void)
{
	const int saved_errno = errno;

	preload_start();
	min_size = option(PRELOAD_MIN_SIZE_VARIABLE, PRELOAD_MIN_SIZE);
	note_settings();
	if (option(PRELOAD_LINES_VARIABLE, true))
		stacks_start();
	errno = saved_errno;
}

void observe_start(void)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	pthread_once(&once, start);
}

void observe_buffer(const struct mpi_call *call, const struct mpi_buffer *buffer)
{
	const int saved_errno = errno;

	if (buffer->bytes < min_size)
		omh_trace_tally(OMH_TRACE_SMALL, buffer->bytes);
	else if (buffer->bytes < buffer->span)
		omh_trace_tally(OMH_TRACE_PACKED, buffer->bytes);
	else
		omh_trace_at(OMH_TRACE_BUFFER, buffer->start, buffer->bytes, buffer->access,
			     stacks_site_of_buffer(call, buffer));
	errno = saved_errno;
}

/* The core is a dependency, so its own destructor ends the trace after this. */
__attribute__((destructor)) static void finish(void)
{
	const char *unseen = mpi_unseen();

	stacks_write();
	if (!unseen)
		return;
	preload_start(); /* a child that got past every wrapper has no trace yet */
	omh_trace_note("unseen => # text:", unseen);
}
