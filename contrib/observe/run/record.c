#include "record.h"

#include <errno.h>
#include <inttypes.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "components/bridge/job/advice.h"
#include "contrib/observe/mpi/mpi_abi.h"
#include "contrib/observe/protection.h"
#include "preload.h"
#include "private.h"
#include "stacks.h"
#include "trace/trace.h"

static bool is_recording;
static size_t min_size;

static size_t option(const char *variable, size_t unset)
{
	const char *value = getenv(variable);

	return value ? strtoull(value, NULL, 10) : unset;
}

/* Those that cut a runtime's cache down. Under omh protect the cache is not the runtime's. */
static void note_settings(void)
{
	static const char *const variables[] = {
		"UCX_RCACHE_ENABLE",	 "UCX_RCACHE_MAX_REGIONS", "UCX_RCACHE_MAX_SIZE",
		"FI_MR_CACHE_MAX_COUNT", "FI_MR_CACHE_MAX_SIZE",   "OMPI_MCA_mpi_leave_pinned",
	};
	char head[80];

	for (size_t i = 0; i < sizeof(variables) / sizeof(*variables); i++) {
		const char *value = getenv(variables[i]);

		snprintf(head, sizeof(head), "setting => # text:%s=", variables[i]);
		if (value && protection_now() == PROTECTION_ABSENT)
			omh_trace_note(head, value);
	}
	snprintf(head, sizeof(head), "threshold => # size:%zu", min_size);
	omh_trace_note(head, "");
}

static void start(void)
{
	const int saved_errno = errno;

	if (!preload_start())
		return;
	min_size = option(PRELOAD_MIN_SIZE_VARIABLE, PRELOAD_MIN_SIZE);
	note_settings();
	if (option(PRELOAD_LINES_VARIABLE, true))
		stacks_start();
	is_recording = true;
	errno = saved_errno;
}

void record_start(void)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	pthread_once(&once, start);
}

static void note_unseen(const char *why)
{
	/* A child that got past every wrapper has no trace yet. */
	if (preload_start())
		omh_trace_note("unseen => # text:", why);
}

void record_buffer(const struct mpi_call *call, const struct mpi_buffer *buffer)
{
	static atomic_flag noted_io = ATOMIC_FLAG_INIT;
	const int saved_errno = errno;

	if (!is_recording)
		return;
	if (buffer->bytes < min_size) {
		omh_trace_tally(OMH_TRACE_SMALL, buffer->bytes);
	} else if (call->path != PATH_NETWORK) {
		if (!atomic_flag_test_and_set(&noted_io))
			note_unseen("what MPI-IO registers for its transfers is not known");
	} else if (buffer->bytes < buffer->span) {
		omh_trace_tally(OMH_TRACE_PACKED, buffer->bytes);
	} else {
		omh_trace_at(OMH_TRACE_BUFFER, buffer->start, buffer->bytes, buffer->access,
			     stacks_site_of_buffer(call, buffer));
	}
	errno = saved_errno;
}

void record_spawned(void)
{
	note_unseen("the processes that the program spawned are not part of this run");
}

/* For the advice on omh protect --keep-memory, which a job that has that already does not need. */
static void note_usage(void)
{
	struct omh_totals totals = { .size = sizeof(totals) };
	struct omh_settings settings;
	struct advice_usage usage;
	char line[256];

	if (omh_read_totals(&totals) || omh_settings_copy(&settings) ||
	    (settings.keep_memory && protection_now() != PROTECTION_ABSENT))
		return;
	advice_measure(&usage, totals.malloc_released_bytes);
	snprintf(line, sizeof(line),
		 "usage => # cpu_us:%" PRIu64 ", churn_us:%" PRIu64 ", churn_bytes:%" PRIu64
		 ", peak_bytes:%" PRIu64 ", room_bytes:%" PRIu64,
		 usage.cpu_us, usage.churn_us, usage.churn_bytes, usage.peak_bytes,
		 usage.room_bytes);
	omh_trace_note(line, "");
}

/* The core is a dependency, so its own destructor ends the trace after this. */
__attribute__((destructor)) static void finish(void)
{
	stacks_write();
	if (is_recording)
		note_usage();
	if (getenv(PRELOAD_PID_VARIABLE) || is_recording)
		mpi_each_unseen(note_unseen);
}
