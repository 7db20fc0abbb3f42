/* The writing side of outcome.h. It runs in the job's processes, so it never fails them. */
#include "outcome.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/uio.h>
#include <unistd.h>

#include "private.h"

/* Stands in for every outcome that has no file. Nobody reads it. */
static struct omh_outcome unrecorded;

static struct omh_outcome *map_new_file(const char *folder)
{
	void *mapping = MAP_FAILED;
	char path[PATH_MAX];
	int fd;

	/* A name that is cut short has no Xs, which mkostemp refuses. */
	snprintf(path, sizeof(path), "%s/%ld.XXXXXX", folder, (long)getpid());
	fd = mkostemp(path, O_CLOEXEC);
	if (fd < 0)
		return NULL;
	/* A hole would raise SIGBUS later, on a full disk. */
	if (posix_fallocate(fd, 0, sizeof(struct omh_outcome)) == 0)
		mapping = mmap(NULL, sizeof(struct omh_outcome), PROT_READ | PROT_WRITE, MAP_SHARED,
			       fd, 0);
	close(fd);
	return mapping == MAP_FAILED ? NULL : mapping;
}

struct omh_outcome *omh_outcome_open(const char *bridge, const char *runtime)
{
	const char *folder = secure_getenv(OMH_OUTCOME_VARIABLE);
	struct omh_outcome *outcome = folder && *folder ? map_new_file(folder) : NULL;

	if (!outcome)
		return &unrecorded;
	snprintf(outcome->bridge, sizeof(outcome->bridge), "%s", bridge);
	snprintf(outcome->runtime, sizeof(outcome->runtime), "%s", runtime);
	/* Pairs with the reader's check of the format. */
	atomic_store_explicit(&outcome->format, OMH_OUTCOME_FORMAT, memory_order_release);
	return outcome;
}

void omh_outcome_set(struct omh_outcome *outcome, enum omh_protection protection)
{
	atomic_store_explicit(&outcome->strict, omh_strict_mode(), memory_order_relaxed);
	if (protection == OMH_FED && omh_strict_mode())
		omh_outcome_fall_short(
			outcome, OMH_FED, "OMH_STRICT does not reach the runtime's own cache",
			"it misses releases outside libc (use omh protect --strict)");
	else
		atomic_store_explicit(&outcome->protection, protection, memory_order_relaxed);
}

void omh_outcome_fall_short(struct omh_outcome *outcome, enum omh_protection left,
			    const char *consequence, const char *cause)
{
	const char *const parts[] = { consequence, ": ", cause };
	char why[sizeof(outcome->why)] = "";
	int saved_errno = errno;

	for (size_t i = 0; i < sizeof(parts) / sizeof(*parts); i++)
		strncat(why, parts[i], sizeof(why) - 1 - strlen(why));
	atomic_store_explicit(&outcome->protection, left, memory_order_relaxed);
	if (left == OMH_UNPROTECTED && omh_outcome_on_shortfall)
		omh_outcome_on_shortfall(why);
	if (outcome == &unrecorded) {
		const struct iovec line[] = { { "opal_memhooks: ", strlen("opal_memhooks: ") },
					      { why, strlen(why) },
					      { "\n", 1 } };

		(void)!writev(STDERR_FILENO, line, sizeof(line) / sizeof(*line));
	} else {
		memcpy(outcome->why, why, sizeof(why));
	}
	errno = saved_errno;
}

void omh_outcome_check_support(struct omh_outcome *outcome)
{
	if (outcome != &unrecorded && !(omh_support() & OMH_SUPPORT_RELEASE))
		omh_outcome_fall_short(outcome, OMH_UNPROTECTED,
				       "the runtime no longer hears from us",
				       "our hooks were displaced (omh doctor says more)");
}

void omh_outcome_count(struct omh_outcome *outcome, const struct omh_cache *cache)
{
	struct omh_cache_stats stats = { .size = sizeof(stats) };

	if (outcome == &unrecorded || omh_cache_read_stats(cache, &stats) != 0)
		return;
	atomic_store_explicit(&outcome->hits, stats.hits, memory_order_relaxed);
	atomic_store_explicit(&outcome->misses, stats.misses, memory_order_relaxed);
	if (stats.hits || stats.misses) {
		omh_outcome_registered(outcome);
		omh_outcome_served(outcome);
	}
}
