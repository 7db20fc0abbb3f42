/* Routes through the memory system calls, each made in four ways. */
#include <dlfcn.h>
#include <errno.h>
#include <sys/mman.h>
#include <sys/shm.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#include "components/memory/common/calls.h" /* for the numbers that older headers lack */
#include "fixture.h"

/* The kernel's values, which older headers lack. */
enum {
	ADVICE_FREE = 8,
	ADVICE_PAGEOUT = 21,
	ADVICE_DONTNEED_LOCKED = 24,
	ADVICE_GUARD_INSTALL = 102,
	ADVICE_GUARD_REMOVE = 103,
	ADVICE_UNKNOWN = 9999,
	REMAP_DONTUNMAP = 4,
	CALL_PIDFD_OPEN = 434,
};

enum {
	SOURCE,
	DESTINATION
};

static long call_around_wrapper(const struct route_fixture *fixture, long number,
				const long args[6])
{
	if (fixture->route->way == ROUTE_BY_SYSCALL)
		return syscall(number, args[0], args[1], args[2], args[3], args[4], args[5]);
	if (fixture->route->way == ROUTE_BY_JIT)
		return fixture_generated_call(number, args[0], args[1], args[2], args[3], args[4],
					      args[5]);
	return fixture_inline_call(number, args[0], args[1], args[2], args[3], args[4], args[5]);
}

/* The call in the route's way: libc's form of it, then its number and arguments. */
#define CALL(fixture, by_libc, number, ...)                                                        \
	((fixture)->route->way == ROUTE_BY_LIBC                                                    \
		 ? (long)(by_libc)                                                                 \
		 : call_around_wrapper(fixture, number, (const long[6]){ __VA_ARGS__ }))

static long expect_address(long result, const void *expected)
{
	return result == -1 ? -1 : result != (long)expected;
}

static const char *map_shared(struct route_fixture *fixture)
{
	return fixture_map(fixture, MAP_SHARED | MAP_ANONYMOUS, -1);
}

static const char *map_for_hole(struct route_fixture *fixture)
{
	const char *why = fixture_map_private(fixture);

	if (!why)
		fixture->target = (struct route_span){ fixture->buffer.start + fixture_page(),
						       fixture_page() };
	return why;
}

static long unmap(struct route_fixture *fixture)
{
	struct route_span span = fixture->route->variant ? fixture->target : fixture->owned[0];

	fixture_disown(fixture, span.start, span.length);
	return CALL(fixture, munmap(span.start, span.length), SYS_munmap, (long)span.start,
		    (long)span.length);
}

static const char *raise_break(struct route_fixture *fixture)
{
	char *start = sbrk((intptr_t)(2 * fixture_unit()));

	if (start == (char *)-1)
		return "this libc does not let a program move the break";
	fixture->break_start = start;
	fixture->base = start + 2 * fixture_unit();
	fixture_place(fixture, start, fixture_unit());
	return NULL;
}

static long lower_break(struct route_fixture *fixture)
{
	char *start = fixture->break_start;

	/* malloc has put a block above ours. */
	if (sbrk(0) != fixture->base) {
		errno = EBUSY;
		return -1;
	}
	if (fixture->route->variant)
		return expect_address((long)sbrk(start - fixture->base), fixture->base);
	long result = CALL(fixture, brk(start), SYS_brk, (long)start);

	return result == (long)start ? 0 : result;
}

static bool restore_break(struct route_fixture *fixture)
{
	/* Where libc did not move the break, it must not learn that it moved. */
	if (fixture->route->way != ROUTE_BY_LIBC)
		return fixture_inline_call(SYS_brk, (long)fixture->base, 0, 0, 0, 0, 0) ==
		       (long)fixture->base;
	return !brk(fixture->base);
}

static long remap(struct route_fixture *fixture, char *from, size_t length, size_t new_length,
		  int flags, char *to)
{
	long result = CALL(fixture, mremap(from, length, new_length, flags, to), SYS_mremap,
			   (long)from, (long)length, (long)new_length, flags, (long)to);

	if (result == -1)
		return -1;
	if (!(flags & REMAP_DONTUNMAP))
		fixture_disown(fixture, from, length);
	if (!to)
		fixture_own(fixture, (char *)result, new_length);
	return to ? expect_address(result, to) : 0;
}

static long remap_smaller(struct route_fixture *fixture)
{
	return remap(fixture, fixture->base, 3 * fixture_unit(), fixture_unit(), 0, NULL);
}

/* The third unit stays, and so is in the way of growth. */
static long remap_larger(struct route_fixture *fixture)
{
	return remap(fixture, fixture->base, 2 * fixture_unit(), 8 * fixture_unit(), MREMAP_MAYMOVE,
		     NULL);
}

static const char *map_two(struct route_fixture *fixture)
{
	const char *why = fixture_map_private(fixture);

	return why ? why : fixture_map_private(fixture);
}

static long remap_fixed(struct route_fixture *fixture)
{
	char *ours = fixture->base, *other = fixture->owned[0].start;
	bool leaving = fixture->route->variant == SOURCE;

	return remap(fixture, leaving ? ours : other, 3 * fixture_unit(), 3 * fixture_unit(),
		     MREMAP_MAYMOVE | MREMAP_FIXED, leaving ? other : ours);
}

static long remap_and_keep(struct route_fixture *fixture)
{
	return remap(fixture, fixture->base, 3 * fixture_unit(), 3 * fixture_unit(),
		     MREMAP_MAYMOVE | REMAP_DONTUNMAP, NULL);
}

static long map_over(struct route_fixture *fixture)
{
	const int rights = PROT_READ | PROT_WRITE, flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED;
	struct route_span span = fixture->target;

	return expect_address(CALL(fixture, mmap(span.start, span.length, rights, flags, -1, 0),
				   SYS_mmap, (long)span.start, (long)span.length, rights, flags,
				   -1),
			      span.start);
}

static long advise(struct route_fixture *fixture)
{
	struct route_span span = fixture->target;
	int advice = fixture->route->variant;

	return CALL(fixture, madvise(span.start, span.length, advice), SYS_madvise,
		    (long)span.start, (long)span.length, advice);
}

static const char *map_twice(struct route_fixture *fixture)
{
	const char *why = fixture_map_file(fixture, MAP_SHARED);

	return why ? why : fixture_map(fixture, MAP_SHARED, fixture->fd);
}

static long remove_alias(struct route_fixture *fixture)
{
	char *alias = fixture->owned[0].start + fixture_unit();

	return CALL(fixture, madvise(alias, fixture_unit(), MADV_REMOVE), SYS_madvise, (long)alias,
		    (long)fixture_unit(), MADV_REMOVE);
}

/* A read brings a page back from swap write-protected. */
static bool read_back(struct route_fixture *fixture)
{
	for (size_t at = 0; at < fixture->target.length; at += fixture_page())
		(void)*(volatile char *)(fixture->target.start + at);
	return true;
}

/* Unseen if the first call was, since a subscriber may not read the pages until this has returned.
 */
static long restore_rights(const struct route_fixture *fixture, long result)
{
	return result ? result
		      : fixture_generated_call(SYS_mprotect, (long)fixture->target.start,
					       (long)fixture->target.length, PROT_READ | PROT_WRITE,
					       0, 0, 0);
}

static long protect(struct route_fixture *fixture)
{
	struct route_span span = fixture->target;
	int rights = fixture->route->variant;

	return restore_rights(fixture,
			      CALL(fixture, mprotect(span.start, span.length, rights), SYS_mprotect,
				   (long)span.start, (long)span.length, rights));
}

static const char *find_pkey_mprotect(struct route_fixture *fixture)
{
	fixture->function = dlsym(RTLD_DEFAULT, "pkey_mprotect");
	if (!fixture->function && fixture->route->way == ROUTE_BY_LIBC)
		return "this libc has no pkey_mprotect";
	return fixture_map_private(fixture);
}

/* With the key that all memory has at first. */
static long protect_with_key(struct route_fixture *fixture)
{
	int (*by_libc)(void *, size_t, int, int) = fixture->function;
	struct route_span span = fixture->target;

	return restore_rights(fixture, CALL(fixture, by_libc(span.start, span.length, PROT_NONE, 0),
					    SYS_pkey_mprotect, (long)span.start, (long)span.length,
					    PROT_NONE, 0));
}

static bool remove_guard(struct route_fixture *fixture)
{
	return !fixture_inline_call(SYS_madvise, (long)fixture->target.start,
				    (long)fixture->target.length, ADVICE_GUARD_REMOVE, 0, 0, 0);
}

/* libc ignores POSIX_MADV_DONTNEED, but passes other advice on to the kernel. */
static long advise_by_posix(struct route_fixture *fixture)
{
	int error = posix_madvise(fixture->target.start, fixture->target.length, MADV_REMOVE);

	if (error)
		errno = error;
	return error ? -1 : 0;
}

static const char *open_own_process(struct route_fixture *fixture)
{
	fixture->function = dlsym(RTLD_DEFAULT, "process_madvise");
	if (!fixture->function && fixture->route->way == ROUTE_BY_LIBC)
		return "this libc has no process_madvise";
	fixture->fd = (int)syscall(CALL_PIDFD_OPEN, getpid(), 0);
	return fixture->fd < 0 ? "this kernel gives no pidfd" : fixture_map_private(fixture);
}

static long advise_process(struct route_fixture *fixture)
{
	ssize_t (*by_libc)(int, const struct iovec *, size_t, int, unsigned) = fixture->function;
	const struct iovec ranges[] = { { fixture->base, fixture_page() },
					{ fixture->target.start, fixture->target.length } };

	return CALL(fixture, by_libc(fixture->fd, ranges, 2, MADV_DONTNEED, 0), SYS_process_madvise,
		    fixture->fd, (long)ranges, 2, MADV_DONTNEED);
}

/* Removed at once: Linux lets a segment be attached for as long as it is attached somewhere. */
static const char *attach_segment(struct route_fixture *fixture)
{
	fixture->segment_id = shmget(IPC_PRIVATE, fixture_unit(), IPC_CREAT | 0600);
	if (fixture->segment_id < 0)
		return "System V shared memory is not available";
	void *segment = shmat(fixture->segment_id, NULL, 0);

	shmctl(fixture->segment_id, IPC_RMID, NULL);
	if (segment == (void *)-1)
		return "cannot attach System V shared memory";
	fixture->segment = segment;
	fixture_place(fixture, segment, fixture_unit());
	return NULL;
}

static long detach(struct route_fixture *fixture)
{
	void *segment = fixture->segment;

	fixture->segment = NULL;
	return CALL(fixture, shmdt(segment), SYS_shmdt, (long)segment);
}

static const char *map_beside_segment(struct route_fixture *fixture)
{
	const char *why = attach_segment(fixture);

	return why ? why : fixture_map_private(fixture);
}

static long attach_over(struct route_fixture *fixture)
{
	char *start = fixture->target.start;

	return expect_address(CALL(fixture, shmat(fixture->segment_id, start, SHM_REMAP), SYS_shmat,
				   fixture->segment_id, (long)start, SHM_REMAP),
			      start);
}

static long rearrange(struct route_fixture *fixture)
{
	struct route_span span = fixture->target;

	return CALL(fixture, remap_file_pages(span.start, span.length, 0, 0, 0),
		    SYS_remap_file_pages, (long)span.start, (long)span.length);
}

#define ROW(way_, title, prepare_, release_, ...)                                                  \
	{                                                                                          \
		.group = "Calls", .name = (title), .prepare = (prepare_), .release = (release_),   \
		.way = (way_), __VA_ARGS__                                                         \
	}
#define ROWS(...)                                                                                  \
	ROW(ROUTE_BY_LIBC, __VA_ARGS__), ROW(ROUTE_BY_SYSCALL, __VA_ARGS__),                       \
		ROW(ROUTE_BY_KERNEL, __VA_ARGS__), ROW(ROUTE_BY_JIT, __VA_ARGS__)

const struct route call_routes[] = {
	ROWS("munmap, whole", fixture_map_private, unmap, .variant = false),
	ROWS("munmap, partial", map_for_hole, unmap, .variant = true),
	ROW(ROUTE_BY_LIBC, "sbrk", raise_break, lower_break, .reclaim = restore_break,
	    .flags = ROUTE_ALONE, .variant = true),
	ROWS("brk", raise_break, lower_break, .reclaim = restore_break, .flags = ROUTE_ALONE),
	ROWS("mremap, shrinks", fixture_map_private, remap_smaller, .flags = 0),
	ROWS("mremap, moves", fixture_map_private, remap_larger, .flags = 0),
	ROWS("mremap FIXED, source", map_two, remap_fixed, .variant = SOURCE),
	ROWS("mremap FIXED, destination", map_two, remap_fixed, .variant = DESTINATION),
	ROWS("mremap DONTUNMAP", fixture_map_private, remap_and_keep, .flags = 0),
	ROWS("mmap FIXED", fixture_map_private, map_over, .flags = 0),
	ROWS("madvise DONTNEED", fixture_map_private, advise, .variant = MADV_DONTNEED),
	ROWS("madvise DONTNEED_LOCKED", fixture_map_private, advise,
	     .variant = ADVICE_DONTNEED_LOCKED),
	ROWS("madvise FREE", fixture_map_private, advise, .variant = ADVICE_FREE),
	ROWS("madvise REMOVE", map_shared, advise, .variant = MADV_REMOVE, .flags = ROUTE_SHARED),
	ROWS("madvise REMOVE, through another mapping", map_twice, remove_alias,
	     .flags = ROUTE_SHARED),
	ROWS("madvise PAGEOUT", fixture_map_private, advise, .reclaim = read_back,
	     .variant = ADVICE_PAGEOUT, .flags = ROUTE_SILENT | ROUTE_COPIES),
	ROWS("madvise GUARD_INSTALL", fixture_map_private, advise, .reclaim = remove_guard,
	     .variant = ADVICE_GUARD_INSTALL, .flags = ROUTE_SILENT),
	ROWS("madvise, unknown advice", fixture_map_private, advise, .variant = ADVICE_UNKNOWN,
	     .flags = ROUTE_SILENT | ROUTE_FAILS),
	ROW(ROUTE_BY_LIBC, "posix_madvise", map_shared, advise_by_posix, .flags = ROUTE_SHARED),
	ROWS("process_madvise", open_own_process, advise_process, .flags = 0),
	ROWS("mprotect, no access and back", fixture_map_private, protect, .variant = PROT_NONE,
	     .flags = ROUTE_SILENT),
	ROWS("mprotect, read-only and back", fixture_map_private, protect, .variant = PROT_READ,
	     .flags = ROUTE_SILENT | ROUTE_COPIES),
	ROWS("pkey_mprotect, no access and back", find_pkey_mprotect, protect_with_key,
	     .flags = ROUTE_SILENT),
	ROWS("shmdt", attach_segment, detach, .flags = ROUTE_SHARED | ROUTE_FILE),
	ROWS("shmat REMAP", map_beside_segment, attach_over, .flags = ROUTE_SILENT),
	ROWS("remap_file_pages", map_shared, rearrange, .flags = ROUTE_SHARED),
	{ 0 },
};
