/*
 * hardened PROTECTIONS: names the system, then takes each way through the hooks with those
 * protections on. A breach of one kills the process. No emulator has CET, so cet.c models it.
 */
#include <dlfcn.h>
#include <gnu/libc-version.h>
#include <pthread.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/utsname.h>
#include <sys/wait.h>
#include <unistd.h>

#include <opal_memhooks.h>

#include "cet.h"

#define GET_SHADOW_STACK_STATUS 74

static unsigned events;

static void require(bool holds, const char *what)
{
	if (holds)
		return;
	printf("FAIL: %s\n", what);
	exit(1);
}

/* Whether the kernel has the page marked for BTI. */
static bool is_guarded(uintptr_t address)
{
	FILE *maps = fopen("/proc/self/smaps", "r");
	bool inside = false, guarded = false;
	char line[4096], *rest;

	require(maps, "smaps cannot be read");
	while (fgets(line, sizeof(line), maps)) {
		const uintptr_t start = strtoul(line, &rest, 16);

		if (*rest == '-')
			inside = start <= address && address < strtoul(rest + 1, NULL, 16);
		else if (inside && !strncmp(line, "VmFlags:", 8))
			guarded = strstr(line, " bt");
	}
	fclose(maps);
	return guarded;
}

static void count(void *addr, size_t length, unsigned flags, void *arg)
{
	(void)addr, (void)length, (void)flags, (void)arg;
	events++;
}

static void release_pages(void)
{
	char *page = mmap(NULL, 1, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	require(!syscall(SYS_madvise, page, 1, MADV_DONTNEED) && syscall(SYS_getpid) == getpid() &&
			!munmap(page, 1),
		"a call failed");
}

/* The one kind of call that the entry code hands back to its stub. */
static void clone_by_number(void)
{
	const long child = syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0);
	int status;

	if (!child)
		_exit(0);
	require(child > 0 && waitpid((pid_t)child, &status, 0) == child && !status, "clone failed");
}

/* The unwinder must get from inside a hooked syscall() to here. */
static void *wait_to_be_cancelled(void *unused)
{
	pthread_setcanceltype(PTHREAD_CANCEL_ASYNCHRONOUS,
			      NULL); /* NOLINT: the point of the test */
	syscall(SYS_ppoll, NULL, 0, NULL, NULL, 0);
	return unused;
}

static void cancel_a_blocked_thread(void)
{
	pthread_t thread;
	void *result;

	require(!pthread_create(&thread, NULL, wait_to_be_cancelled, NULL), "no thread");
	usleep(200000);
	require(!pthread_cancel(thread) && !pthread_join(thread, &result) &&
			result == PTHREAD_CANCELED,
		"the thread was not cancelled");
}

int main(int argc, char **argv)
{
	const char *wanted = argc > 1 ? argv[1] : "";
	const bool models_cet = strstr(wanted, "SHSTK");
	unsigned long guarded_stack = 0;
	struct utsname system;

	uname(&system);
	printf("Linux %s, %s, %d KiB pages, glibc %s%s%s\n", system.release, system.machine,
	       getpagesize() >> 10, gnu_get_libc_version(), *wanted ? ", " : "", wanted);
	fflush(stdout);
	require(!omh_init() && omh_support() & OMH_SUPPORT_RELEASE, "releases are not seen");
	if (strstr(wanted, "BTI"))
		require(is_guarded((uintptr_t)omh_init) && is_guarded((uintptr_t)munmap),
			"BTI is off for this library, or for libc's patched code");
	syscall(SYS_prctl, GET_SHADOW_STACK_STATUS, &guarded_stack, 0, 0, 0);
	require(!strstr(wanted, "GCS") || guarded_stack & 1, "GCS is off");
	/* The loader takes $ORIGIN from dlopen's caller, which an interposer must not hide. */
	require(dlopen("$ORIGIN/../../../.libs/routes_plugin.so", RTLD_NOW),
		"dlopen lost its caller");

	for (int listening = 0; listening < 2; listening++) {
		require(!listening || !omh_release_subscribe(count, NULL), omh_last_error());
		release_pages();
		require(!listening || events >= 2, "the releases were not reported");
		if (models_cet) {
			const char *breach = cet_run(release_pages);

			require(!breach, breach);
		}
		clone_by_number();
		cancel_a_blocked_thread();
	}
	return 0;
}
