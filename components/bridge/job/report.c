/* The reports that need only libc, so that the preload's doors can make them too. See report.h. */
#include "report.h"

#include <errno.h>
#include <string.h>
#include <sys/uio.h>
#include <unistd.h>

struct omh_report *omh_report(void)
{
	static struct omh_report unread;

	return omh_rank_report ? omh_rank_report() : &unread;
}

void omh_report_seen(enum omh_runtime runtime, enum omh_seen seen)
{
	_Atomic uint32_t *all = &omh_report()->runtimes[runtime].seen;

	if (~atomic_load_explicit(all, memory_order_relaxed) & seen)
		atomic_fetch_or_explicit(all, seen, memory_order_relaxed);
}

static void print(char *cause)
{
	const struct iovec line[] = { { "opal_memhooks: ", strlen("opal_memhooks: ") },
				      { cause, strlen(cause) },
				      { "\n", 1 } };

	(void)!writev(STDERR_FILENO, line, sizeof(line) / sizeof(*line));
}

void omh_report_unprotected(enum omh_runtime runtime, const char *what, const char *why)
{
	const int saved_errno = errno;
	const char *const parts[] = { what, ": ", why };
	struct omh_report *report = omh_report();
	const bool is_first =
		!atomic_exchange_explicit(&report->has_cause, 1, memory_order_relaxed);
	char cause[sizeof(report->cause)] = "";
	uint32_t before = 0;

	if (runtime < OMH_RUNTIMES)
		before = atomic_fetch_or_explicit(&report->runtimes[runtime].seen,
						  OMH_SEEN_UNPROTECTED, memory_order_relaxed);
	for (size_t i = 0; i < sizeof(parts) / sizeof(*parts); i++)
		strncat(cause, parts[i], sizeof(cause) - 1 - strlen(cause));
	if (is_first)
		memcpy(report->cause, cause, sizeof(cause));
	if (omh_rank_unprotected)
		omh_rank_unprotected(cause);
	else if (!(before & OMH_SEEN_UNPROTECTED))
		print(cause);
	errno = saved_errno;
}
