/* starts [COUNT]: new processes that call omh_init while other threads map and unmap. */
#include <pthread.h>
#include <spawn.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "harness.h"

#define THREADS 4

static _Atomic unsigned busy;

static void *churn(void *unused)
{
	for (bool is_first = true;; is_first = false) {
		char *pages = map(2 * PAGE);

		REQUIRE(!madvise(pages, PAGE, MADV_DONTNEED));
		REQUIRE(!syscall(SYS_munmap, pages + PAGE, PAGE) && !munmap(pages, PAGE));
		busy += is_first;
	}
	return unused;
}

static void start(void)
{
	pthread_t thread;

	for (int i = 0; i < THREADS; i++)
		REQUIRE(!pthread_create(&thread, NULL, churn, NULL));
	while (busy < THREADS)
		usleep(100);
	REQUIRE(!omh_init());

	struct omh_cache *cache = make_cache();
	char *page = map(PAGE);

	/* Until the thread that last had this address has come back from its munmap. */
	while (!remember(cache, (uintptr_t)page))
		REQUIRE(omh_support() & OMH_SUPPORT_RELEASE);
	REQUIRE(!munmap(page, PAGE) && !is_cached(cache, (uintptr_t)page));
}

int main(int argc, char **argv)
{
	char *arguments[] = { argv[0], "child", NULL };
	long count = argc > 1 ? strtol(argv[1], NULL, 10) : 50, failures = 0;

	if (argc > 1 && !strcmp(argv[1], "child")) {
		alarm(TIME_LIMIT);
		start();
		return 0;
	}
	for (long i = 0; i < count; i++) {
		int status;
		pid_t child;

		REQUIRE(!posix_spawn(&child, argv[0], NULL, NULL, arguments, environ));
		REQUIRE(waitpid(child, &status, 0) == child);
		failures += status != 0;
	}
	printf("%ld of %ld starts failed\n", failures, count);
	return failures || count < 1;
}
