/*
 * Tells glibc's malloc to give nothing back, for as long as bound.c watches over it. mallopt does
 * what GLIBC_TUNABLES would, but in this process alone, and it can be undone.
 */
#include "keep.h"

#include "components/bridge/preload/door.h"

#include <gnu/lib-names.h>
#include <malloc.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "bound.h"

#define IDLE "--keep-memory does nothing: "
/* Too large for a thread's own cache, whose blocks count as in use. */
#define PROBE_BYTES 8192
#define MMAP_MAX_DEFAULT 65536
/* Where malloc's own adjustment of its thresholds ends. Any mallopt turns that off for good. */
#define MMAP_THRESHOLD_MAX (32 << 20)

static bool owns_mmap, owns_trim;

bool keep_malloc_is_glibc(void)
{
	/* Other allocators have a mallinfo too, and a mere wrapper of malloc is no obstacle. */
	void *const libc = dlopen(LIBC_SO, RTLD_LAZY | RTLD_NOLOAD);
	struct mallinfo (*const read_info)(void) = libc ? dlsym(libc, "mallinfo") : NULL;
	struct mallinfo before, after;
	void *volatile block;

	if (!read_info)
		return false;
	before = read_info();
	block = malloc(PROBE_BYTES);
	after = read_info();
	free(block);
	return after.uordblks != before.uordblks || after.hblkhd != before.hblkhd;
}

static bool user_sets(const char *tunable, const char *variable)
{
	const char *const tunables = getenv("GLIBC_TUNABLES");

	return getenv(variable) || (tunables && strstr(tunables, tunable));
}

static void give_back_as_usual(void)
{
	if (owns_mmap) {
		mallopt(M_MMAP_MAX, MMAP_MAX_DEFAULT);
		mallopt(M_MMAP_THRESHOLD, MMAP_THRESHOLD_MAX);
	}
	if (owns_trim)
		mallopt(M_TRIM_THRESHOLD, 2 * MMAP_THRESHOLD_MAX);
}

/* Container launchers make these two calls, which the kernel refuses to a process with threads. */
__attribute__((visibility("default"))) int unshare(int flags)
{
	bound_stop();
	return (int)syscall(SYS_unshare, flags);
}

__attribute__((visibility("default"))) int setns(int fd, int nstype)
{
	bound_stop();
	return (int)syscall(SYS_setns, fd, nstype);
}

const char *keep_start(void)
{
	if (!keep_malloc_is_glibc())
		return IDLE
			"the program's malloc is not glibc's (use that allocator's own settings)";
	owns_mmap = !user_sets("glibc.malloc.mmap_max=", "MALLOC_MMAP_MAX_") &&
		    !user_sets("glibc.malloc.mmap_threshold=", "MALLOC_MMAP_THRESHOLD_");
	owns_trim = !user_sets("glibc.malloc.trim_threshold=", "MALLOC_TRIM_THRESHOLD_");
	if (!bound_start(give_back_as_usual))
		return IDLE "it needs /proc, a thread and a file descriptor (see ulimit -u and -n)";
	if (owns_mmap)
		mallopt(M_MMAP_MAX, 0);
	if (owns_trim)
		mallopt(M_TRIM_THRESHOLD, -1);
	if (owns_mmap && owns_trim)
		return NULL;
	return "--keep-memory may keep less: your own mmap_max, mmap_threshold or trim_threshold, "
	       "in GLIBC_TUNABLES or MALLOC_*_, stays in force (unset it)";
}
