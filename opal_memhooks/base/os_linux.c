/* What os.h asks of a platform, on Linux. Any context, unless os.h says otherwise. */
#include "base/os.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/sysinfo.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "private.h"

/* Old headers lack these. */
#ifndef SYS_membarrier
#ifdef __x86_64__
#define SYS_membarrier 324
#elif defined(__powerpc64__)
#define SYS_membarrier 365
#else
#define SYS_membarrier 283
#endif
#endif
#define BARRIER_QUERY 0
#define BARRIER_PRIVATE_EXPEDITED 8
#define BARRIER_SYNC_CORE 32

#define HUGE_PAGE_SIZE ((size_t)2 << 20)

static OMH_TLS unsigned words[OMH_THREAD_WORDS];

unsigned omh_os_word(enum omh_thread_word word)
{
	return words[word];
}

void omh_os_set_word(enum omh_thread_word word, unsigned value)
{
	words[word] = value;
}

void *omh_os_map(size_t length)
{
	const long start = omh_syscall(SYS_mmap, 0, length, PROT_READ | PROT_WRITE,
				       MAP_PRIVATE | MAP_ANONYMOUS, (uintptr_t)-1, 0);

	if (start < 0)
		return NULL;
	/* A large index would otherwise miss the TLB on every hit. */
	if (length >= HUGE_PAGE_SIZE)
		omh_syscall(SYS_madvise, (uintptr_t)start, length, MADV_HUGEPAGE, 0, 0, 0);
	return (void *)start;
}

/* Valgrind takes msync for a read of every byte, and reports the undefined ones. */
static bool is_under_valgrind(void)
{
	static _Atomic int answer = -1;

	if (atomic_load_explicit(&answer, memory_order_relaxed) < 0) {
		const char *preload = getenv("LD_PRELOAD");

		answer = preload && strstr(preload, "vgpreload");
	}
	return atomic_load_explicit(&answer, memory_order_relaxed);
}

/* Either call does nothing but look for holes. If it is denied, the registrar will find them. */
bool omh_os_is_mapped(uintptr_t start, size_t length)
{
	const bool gentle = is_under_valgrind();

	return omh_syscall(gentle ? SYS_madvise : SYS_msync, start, length,
			   gentle ? MADV_WILLNEED : MS_ASYNC, 0, 0, 0) != -ENOMEM;
}

static int call_membarrier(uintptr_t command)
{
	return (int)omh_syscall(SYS_membarrier, command, 0, 0, 0, 0, 0);
}

int omh_os_barrier_open(void)
{
	const int commands = call_membarrier(BARRIER_QUERY);

	/* On Linux its absence is news: a filter, or a kernel before 4.14. */
	if (commands < 0 && commands != -ENOSYS)
		return commands;
	return commands > 0 && commands & BARRIER_PRIVATE_EXPEDITED ? 0 : -ENOTSUP;
}

/* Registering takes milliseconds once there are threads, and many processes never need to. */
static int expedite(uintptr_t command)
{
	const uintptr_t registration = command << 1;
	int error = call_membarrier(command);

	if (error == -EPERM && !(error = call_membarrier(registration)))
		error = call_membarrier(command);
	return error;
}

int omh_os_barrier(void)
{
	return expedite(BARRIER_PRIVATE_EXPEDITED);
}

int omh_os_sync_cores(void)
{
	return expedite(BARRIER_SYNC_CORE);
}

bool omh_os_is_at_least(unsigned major, unsigned minor)
{
	struct utsname system;
	unsigned long its_major;
	char *rest;

	if (uname(&system))
		return false;
	its_major = strtoul(system.release, &rest, 10);
	return its_major > major ||
	       (its_major == major && *rest == '.' && strtoul(rest + 1, NULL, 10) >= minor);
}

/*
 * Since 5.12 fork copies every kind of pinned page for the child. Only a fork with a real pin could
 * show a backport of that, so there the parent registers again, which is safe.
 */
bool omh_os_fork_keeps_pins(void)
{
	return omh_os_is_at_least(5, 12);
}

/* Only a real pin and real swap could show it. Distributions call every update 5.10.0-N. */
const char *omh_os_loses_pins(void)
{
	struct utsname system;
	const char *const rest = system.release + strlen("5.10.");

	if (uname(&system) || (strncmp(system.release, "5.9.", 4) != 0 &&
			       (strncmp(system.release, "5.10.", 5) != 0 ||
				strspn(rest, "0123456789") > 1 || strncmp(rest, "0-", 2) == 0)))
		return NULL;
	return "Linux 5.9 to 5.10.9 can replace a pinned page when it swaps (update the kernel)";
}

/* Neither call opens a descriptor, which would take a number that the host may count on. */
size_t omh_os_threads_left(void)
{
	struct stat tasks;
	char byte;

	/* The main thread's link goes when it exits, but it is counted until the process ends. */
	if (readlink("/proc/self/exe", &byte, 1) >= 0 || errno != ENOENT ||
	    stat("/proc/self/task", &tasks) || tasks.st_nlink < 3)
		return 0;
	return tasks.st_nlink - 3;
}

bool omh_os_is_privileged(void)
{
	return getauxval(AT_SECURE);
}

size_t omh_os_physical_memory(void)
{
	struct sysinfo info = { 0 };

	if (omh_syscall(SYS_sysinfo, (uintptr_t)&info, 0, 0, 0, 0, 0))
		return (size_t)2 << 30;
	return info.totalram * info.mem_unit;
}
