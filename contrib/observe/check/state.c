#include "state.h"

#include <pthread.h>
#include <string.h>

#include "private.h"

struct check_log *_Atomic checker_log;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static OMH_TLS volatile bool is_holder;

bool checker_lock(void)
{
	if (!checker_log || is_holder)
		return false;
	is_holder = true;
	pthread_mutex_lock(&lock);
	return true;
}

void checker_unlock(void)
{
	pthread_mutex_unlock(&lock);
	is_holder = false;
}

/* Without the lock, which the caller may hold. omh drops a reason that two threads both store. */
void checker_fall_short(const char *why)
{
	struct check_log *log = checker_log;
	uint32_t i = 0;

	while (log && i < CHECK_REASONS && strncmp(log->reasons[i], why, CHECK_REASON - 1) != 0)
		i++;
	if (i < CHECK_REASONS)
		return;
	i = __atomic_fetch_add(&log->reason_count, 1, __ATOMIC_RELAXED);
	if (i < CHECK_REASONS)
		memccpy(log->reasons[i], why, '\0', CHECK_REASON - 1);
}

void checker_note_gap(enum check_gap gap)
{
	struct check_log *log = checker_log;

	if (log)
		__atomic_fetch_or(&log->gaps, 1u << gap, __ATOMIC_RELAXED);
}
