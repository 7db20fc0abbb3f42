/* What each system call is said to release. Only the calls that set a row up are made. */
#include "components/memory/common/calls.h"

#include <fcntl.h>
#include <pthread.h>
#include <string.h>
#include <sys/personality.h>
#include <sys/resource.h>
#include <sys/shm.h>
#include <sys/uio.h>

#include "harness.h"
#include "test/deny.h"

#define CERTAIN OMH_EVENT_IN_ALLOCATOR
#define POSSIBLE (OMH_EVENT_IN_ALLOCATOR | OMH_EVENT_PRECAUTION)
#define FIXED (MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED)
#define HUGE ((size_t)2 << 20)

#define CALL(number, ...) (&(struct omh_call){ number, { __VA_ARGS__ } })
#define RELEASES(call, ...)                                                                        \
	REQUIRE(releases(call, (struct omh_range[OMH_CALL_RANGES + 1]){ __VA_ARGS__ }))
#define NOTHING                                                                                    \
	{                                                                                          \
		0                                                                                  \
	}

static bool equal(struct omh_range a, struct omh_range b)
{
	return a.start == b.start && a.length == b.length && a.flags == b.flags;
}

static bool releases(const struct omh_call *call, const struct omh_range *expected)
{
	struct omh_range ranges[OMH_CALL_RANGES];
	size_t count, same = 0;

	errno = ERANGE;
	count = omh_call_releases(call, ranges);
	while (same < count && equal(ranges[same], expected[same]))
		same++;
	return same == count && !expected[count].length && errno == ERANGE;
}

static void plain_calls(uintptr_t a, size_t page)
{
	const uintptr_t b = a + 64 * page;

	RELEASES(CALL(SYS_munmap, a, 1), { a, page, CERTAIN });
	RELEASES(CALL(SYS_munmap, a + 1, page), NOTHING);
	RELEASES(CALL(SYS_munmap, a, 0), NOTHING);
	RELEASES(CALL(SYS_munmap, a, SIZE_MAX), NOTHING);
	RELEASES(CALL(SYS_munmap, a, -page), NOTHING);

	RELEASES(CALL(SYS_madvise, a, page, MADV_DONTNEED), { a, page, CERTAIN });
	RELEASES(CALL(SYS_madvise, a, page, 1ul << 32 | MADV_DONTNEED), { a, page, CERTAIN });
	RELEASES(CALL(SYS_madvise, a, page, 8), { a, page, POSSIBLE });
	RELEASES(CALL(SYS_madvise, a, page, 77), { a, page, POSSIBLE });
	RELEASES(CALL(SYS_madvise, a, page, MADV_DONTFORK), NOTHING);
	RELEASES(CALL(SYS_madvise, a, page, MADV_DOFORK), NOTHING);

	RELEASES(CALL(SYS_mmap, a, 1, 0, FIXED), { a, page, CERTAIN });
	RELEASES(CALL(SYS_mmap, a, 1, 0, FIXED | 0x100000), NOTHING);
	RELEASES(CALL(SYS_mmap, a, 1, 0, MAP_PRIVATE | MAP_ANONYMOUS), NOTHING);

	RELEASES(CALL(SYS_mremap, a, 3 * page, 1, MREMAP_MAYMOVE), { a + page, 2 * page, CERTAIN });
	RELEASES(CALL(SYS_mremap, a, page, 2 * page, MREMAP_MAYMOVE), { a, page, POSSIBLE });
	RELEASES(CALL(SYS_mremap, a, page, 2 * page, 0), NOTHING);
	RELEASES(CALL(SYS_mremap, a, page, page, MREMAP_MAYMOVE | 4), { a, page, CERTAIN });
	RELEASES(CALL(SYS_mremap, a, page, 2 * page, MREMAP_MAYMOVE | MREMAP_FIXED, b),
		 { a, page, CERTAIN }, { b, 2 * page, CERTAIN });

	RELEASES(CALL(SYS_remap_file_pages, a + 1, page + 1), { a, page, 0 });
}

static void protections(uintptr_t a, size_t page)
{
	const int both = PROT_READ | PROT_WRITE;

	RELEASES(CALL(SYS_mprotect, a, 1, PROT_NONE), { a, page, POSSIBLE });
	RELEASES(CALL(SYS_mprotect, a, 1, PROT_EXEC), { a, page, POSSIBLE });
	RELEASES(CALL(SYS_mprotect, a, 1, PROT_GROWSDOWN), { 0, a + page, POSSIBLE });
	RELEASES(CALL(SYS_mprotect, a + 1, 1, PROT_NONE), NOTHING);
	RELEASES(CALL(SYS_mprotect, a, 1, PROT_READ), NOTHING);
	RELEASES(CALL(SYS_pkey_mprotect, a, 1, both, -1), NOTHING);
	RELEASES(CALL(SYS_pkey_mprotect, a, 1, both, 1), { a, page, POSSIBLE });
	RELEASES(CALL(SYS_madvise, a, 1, 21), NOTHING);

	omh_call_pins_are_copied = true;
	RELEASES(CALL(SYS_mprotect, a, 1, PROT_READ), { a, page, POSSIBLE });
	RELEASES(CALL(SYS_mprotect, a, 1, both), { a, page, POSSIBLE });
	RELEASES(CALL(SYS_madvise, a, 1, 21), { a, page, POSSIBLE });
	omh_call_pins_are_copied = false;
}

/* A version number that is too old to trust makes it ask the kernel, and get the same answer. */
static void the_kernel_is_asked(void)
{
	const int persona = personality(0xffffffff);
	bool by_version;

	omh_call_study_kernel();
	by_version = omh_call_pins_are_copied;
	if (personality((unsigned)persona | UNAME26) < 0 ||
	    (vmsplice(-1, NULL, 0, 0) < 0 && errno != EBADF)) {
		puts("SKIP: the trial of pinning, which needs personality and vmsplice");
		return;
	}
	omh_call_pins_are_copied = !by_version;
	omh_call_study_kernel();
	REQUIRE(omh_call_pins_are_copied == by_version);
	if (!deny_call((struct denial){ .number = SYS_vmsplice, .error = EPERM }))
		return;
	omh_call_study_kernel();
	REQUIRE(omh_call_pins_are_copied);
}

static void map_file_at(uintptr_t start, size_t length, int flags, int fd, size_t offset)
{
	REQUIRE(mmap((void *)start, length, PROT_READ, flags | MAP_FIXED, fd, (off_t)offset) ==
		(void *)start);
}

/* The calls that need /proc, with no descriptor left for it. */
static void starve(bool starving)
{
	struct rlimit files;

	REQUIRE(!getrlimit(RLIMIT_NOFILE, &files));
	REQUIRE(!setrlimit(RLIMIT_NOFILE,
			   &(struct rlimit){ starving ? 0 : files.rlim_max, files.rlim_max }));
}

static struct {
	struct omh_cache *cache;
	int fd;
	uintptr_t start;
	bool was_cached;
} racer;

static void *race(void *unused)
{
	map_file_at(racer.start, PAGE, MAP_SHARED, racer.fd, 0);
	racer.was_cached = remember(racer.cache, racer.start);
	return unused;
}

/* At the first event, in another thread, since a callback may not use a cache. */
static void map_and_cache(void *addr, size_t length, unsigned flags, void *arg)
{
	static _Atomic bool has_run;
	pthread_t thread;

	(void)addr, (void)length, (void)flags;
	if (!atomic_exchange(&has_run, true))
		REQUIRE(!pthread_create(&thread, NULL, race, arg) && !pthread_join(thread, NULL));
}

static void aliases(size_t page)
{
	const uintptr_t a = (uintptr_t)map(32 * page), b = a + 8 * page, c = a + 16 * page;
	const int fd = memfd_create("ring", 0), other = memfd_create("other", 0);
	struct omh_cache *cache;

	map_file_at(a, 4 * page, MAP_SHARED, fd, 0);
	map_file_at(a + 4 * page, page, MAP_SHARED, other, 0);
	map_file_at(b, 4 * page, MAP_SHARED, fd, 2 * page);
	map_file_at(c, page, MAP_PRIVATE, other, 0);
	RELEASES(CALL(SYS_madvise, a, page, MADV_REMOVE), { a, page, CERTAIN });
	RELEASES(CALL(SYS_madvise, a + page, 2 * page, MADV_REMOVE),
		 { a + page, 2 * page, CERTAIN }, { b, page, POSSIBLE });
	RELEASES(CALL(SYS_madvise, a + 3 * page, 3 * page, MADV_REMOVE),
		 { a + 3 * page, 3 * page, CERTAIN }, { b + page, page, POSSIBLE },
		 { c, page, POSSIBLE });
	RELEASES(CALL(SYS_process_madvise, 0, (uintptr_t) & (struct iovec){ (void *)b, 1 }, 1,
		      MADV_REMOVE),
		 { b, page, CERTAIN }, { a + 2 * page, page, POSSIBLE });
	RELEASES(CALL(SYS_madvise, b, page, MADV_DONTNEED), { b, page, CERTAIN });
	starve(true);
	RELEASES(CALL(SYS_madvise, a, page, MADV_REMOVE), { a, page, CERTAIN },
		 { 0, -page, POSSIBLE });
	starve(false);

	/* A mapping that is made and cached while the removal is under way. */
	REQUIRE(!omh_init() && !ftruncate(fd, (off_t)(8 * page)));
	if (!(omh_support() & OMH_SUPPORT_BEFORE))
		return;
	cache = make_cache();
	racer.cache = cache, racer.fd = fd, racer.start = c;
	REQUIRE(!mprotect((void *)a, page, PROT_READ | PROT_WRITE));
	REQUIRE(!omh_release_subscribe(map_and_cache, NULL) &&
		!madvise((void *)a, page, MADV_REMOVE));
	REQUIRE(racer.was_cached && !is_cached(cache, c));
	REQUIRE(!omh_cache_destroy(cache) && !omh_finalize());
}

static void the_break(size_t page)
{
	uintptr_t top = ((uintptr_t)sbrk(0) + page - 1) & -page;
	struct omh_range range;

	RELEASES(CALL(SYS_brk, 0), NOTHING);
	RELEASES(CALL(SYS_brk, top - 2 * page + 1), { top - page, page, CERTAIN });
	RELEASES(CALL(SYS_brk, top + page), NOTHING);
	REQUIRE(omh_call_allocated(CALL(SYS_brk, top + page), (long)(top + page), &range));
	REQUIRE(equal(range, (struct omh_range){ top, page, CERTAIN }));
	REQUIRE(!omh_call_allocated(CALL(SYS_brk, top + page), (long)top, &range));
}

static void vectors(uintptr_t a, size_t page)
{
	char *pages = map(2 * page);
	struct iovec *vector = (struct iovec *)(pages + page) - 10;
	struct omh_range expected[OMH_CALL_RANGES + 1] = { 0 };

	REQUIRE(!mprotect(pages + page, page, PROT_NONE));
	for (size_t i = 0; i < 10; i++)
		vector[i] = (struct iovec){ (void *)(a + 2 * i * page), page };
	for (size_t i = 0; i < 7; i++)
		expected[i] = (struct omh_range){ a + 2 * i * page, page, CERTAIN };
	expected[7] = (struct omh_range){ a + 14 * page, 5 * page, POSSIBLE };
	REQUIRE(releases(CALL(SYS_process_madvise, 0, (uintptr_t)vector, 10, MADV_DONTNEED),
			 expected));
	RELEASES(CALL(SYS_process_madvise, 0, (uintptr_t)vector, 11, MADV_DONTNEED), NOTHING);
	RELEASES(CALL(SYS_process_madvise, 0, (uintptr_t)vector, 10, MADV_WILLNEED), NOTHING);
	RELEASES(CALL(SYS_process_madvise, 0, 0, 1, MADV_DONTNEED), NOTHING);
}

static void segments(uintptr_t unrelated, size_t page)
{
	int id = shmget(IPC_PRIVATE, 3 * page - 1, 0600);
	uintptr_t a = (uintptr_t)shmat(id, NULL, 0);

	REQUIRE(id >= 0 && !shmctl(id, IPC_RMID, NULL));
	RELEASES(CALL(SYS_shmat, id, unrelated, SHM_REMAP), { unrelated, 3 * page, 0 });
	RELEASES(CALL(SYS_shmat, id, unrelated + 1, SHM_REMAP | SHM_RND),
		 { unrelated, 3 * page, 0 });
	RELEASES(CALL(SYS_shmat, id, unrelated, 0), NOTHING);
	RELEASES(CALL(SYS_shmat, -1, unrelated, SHM_REMAP), NOTHING);

	RELEASES(CALL(SYS_shmdt, a), { a, 3 * page, 0 });
	RELEASES(CALL(SYS_shmdt, a + page), NOTHING);
	REQUIRE(!mprotect((void *)(a + page), page, PROT_READ));
	RELEASES(CALL(SYS_shmdt, a), { a, 3 * page, 0 });
	REQUIRE(!munmap((void *)(a + page), page));
	RELEASES(CALL(SYS_shmdt, a), { a, 3 * page, OMH_EVENT_PRECAUTION });

	starve(true);
	RELEASES(CALL(SYS_shmdt, a), { a, -page - a, OMH_EVENT_PRECAUTION });
	starve(false);
}

/* Never touched, so the system need not have any. */
static void huge_pages(size_t page)
{
	uintptr_t a = (((uintptr_t)map(8 * HUGE) + 2 * HUGE) & -(2 * HUGE)) + HUGE;
	const int flags = FIXED | MAP_HUGETLB | MAP_NORESERVE, size_bits = 21 << 26;
	int fd = memfd_create("huge", MFD_HUGETLB | size_bits);

	RELEASES(CALL(SYS_mmap, a, 1, 0, flags | size_bits), { a, HUGE, CERTAIN });
	RELEASES(CALL(SYS_mmap, a, 1, 0, flags), { a, page, CERTAIN },
		 { a + page, HUGE - page, POSSIBLE });
	RELEASES(CALL(SYS_mremap, a, 2 * page, page), { a + page, page, CERTAIN });
	if (fd < 0 ||
	    mmap((void *)a, 2 * HUGE, PROT_READ, flags | size_bits, -1, 0) == MAP_FAILED ||
	    mremap((void *)(a + page), page, page, 0) != MAP_FAILED) {
		puts("SKIP: the rows for hugetlb files and mremap, which this kernel lacks");
		return;
	}
	RELEASES(CALL(SYS_mmap, a, 1, 0, MAP_SHARED | MAP_FIXED, fd), { a, HUGE, CERTAIN });
	RELEASES(CALL(SYS_mremap, a, HUGE + 1, 1), { a + HUGE, HUGE, CERTAIN });
}

int main(void)
{
	uintptr_t a = (uintptr_t)map(128 * PAGE) | PAGE; /* never aligned for a huge page */

	alarm(TIME_LIMIT);
	plain_calls(a, PAGE);
	protections(a, PAGE);
	the_break(PAGE);
	vectors(a, PAGE);
	segments(a, PAGE);
	huge_pages(PAGE);
	aliases(PAGE);
	the_kernel_is_asked();
	return 0;
}
