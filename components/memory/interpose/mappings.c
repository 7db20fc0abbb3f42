/* libc's memory calls, each bracketed and passed to its next definition. Hook context. */
#include <errno.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "components/memory/common/calls.h"
#include "components/memory/common/owned.h"
#include "interpose.h"
#include "private.h"

/*
 * Each of these takes and returns words in registers, so one type serves them all. The high half of
 * an int is undefined, and whoever reads one narrows it. The types are variadic because mremap
 * and syscall are, and on ppc64le such a function writes to room that its caller must have made.
 */
typedef long word_fn(uintptr_t, ...);
typedef long syscall_fn(long, ...);

/* Name, system call and return type. */
#define PLAIN_CALLS(X)                                                                             \
	X(mmap, SYS_mmap, long)                                                                    \
	X(mmap64, SYS_mmap, long)                                                                  \
	X(munmap, SYS_munmap, int)                                                                 \
	X(mremap, SYS_mremap, long)                                                                \
	X(madvise, SYS_madvise, int)                                                               \
	X(mprotect, SYS_mprotect, int)                                                             \
	X(pkey_mprotect, SYS_pkey_mprotect, int)                                                   \
	X(process_madvise, SYS_process_madvise, long)                                              \
	X(remap_file_pages, SYS_remap_file_pages, int)                                             \
	X(shmat, SYS_shmat, long)                                                                  \
	X(shmdt, SYS_shmdt, int)

/*
 * Null until the constructor has run, and meanwhile calls go straight to the kernel. Looking one up
 * on demand would deadlock: dlsym allocates, and the allocator may be the caller.
 */
#define FIELD(name, ...) word_fn *_Atomic name;
static struct {
	PLAIN_CALLS(FIELD) FIELD(posix_madvise) FIELD(brk) FIELD(sbrk) syscall_fn *_Atomic syscall;
} next;

/* glibc keeps a copy of the break, so the kernel must not be asked directly. */
void *__sbrk(intptr_t increment);

__attribute__((constructor(101))) static void find_next(void)
{
#define FIND(name, ...) next.name = dlsym(RTLD_NEXT, #name);
	PLAIN_CALLS(FIND) FIND(posix_madvise) FIND(brk) FIND(sbrk) FIND(syscall) dlerror();
}

static long call_kernel(const struct omh_call *call)
{
	const uintptr_t *a = call->args;
	const long result = omh_syscall(call->number, a[0], a[1], a[2], a[3], a[4], a[5]);

	if (result >= 0 || result < -4095)
		return result;
	errno = (int)-result;
	return -1;
}

struct bracket {
	enum omh_context outer;
	bool owns_result;
	unsigned state; /* from omh_call_before, or 0 */
	size_t count;
	omh_ticket tickets[OMH_CALL_RANGES];
};

static bool is_owned_or_hole(uintptr_t address)
{
	const uintptr_t page = address & -(uintptr_t)getpagesize();

	return omh_owned_covers(page, 1) ||
	       omh_syscall(SYS_msync, page, 1, MS_ASYNC, 0, 0, 0) == -ENOMEM;
}

/* What is laid over a stack or a library still goes when libc unmaps the whole. */
static bool may_own(uintptr_t start, size_t length)
{
	return is_owned_or_hole(start) && is_owned_or_hole(start + length - 1);
}

static bool will_own_result(const struct omh_call *call)
{
	const uintptr_t *args = call->args;

	switch (call->number) {
	case SYS_mmap:
		/* An old libpthread maps its stacks by name, but discards their pages unseen. */
		return !(args[3] & MAP_STACK) &&
		       (!(args[3] & MAP_FIXED) || may_own(args[0], args[1]));
	case SYS_mremap:
		return omh_owned_covers(args[0], 1) &&
		       (!(args[3] & MREMAP_FIXED) || may_own(args[4], args[2]));
	case SYS_shmat:
		return !args[1] || may_own(args[1], 1);
	default:
		return true;
	}
}

static bool leaves_hole(long number)
{
	return number == SYS_munmap || number == SYS_mremap || number == SYS_brk ||
	       number == SYS_shmdt;
}

/* While shut, only holes matter. */
static size_t find_holes(const struct omh_call *call, struct omh_range *ranges)
{
	const uintptr_t *args = call->args, page = (uintptr_t)getpagesize();

	if (call->number == SYS_mremap && (args[2] > args[1] || (int)args[3] & ~MREMAP_MAYMOVE)) {
		*ranges = (struct omh_range){ args[0], (args[1] + page - 1) & -page, 0 };
		return 1;
	}
	return leaves_hole(call->number) ? omh_call_releases(call, ranges) : 0;
}

static void begin(const struct omh_call *call, struct bracket *bracket)
{
	omh_futile_fn *const futile = omh_interpose_futile;
	struct omh_range ranges[OMH_CALL_RANGES];
	const bool is_open = omh_interpose_is_open;
	const size_t count = is_open ? omh_call_releases(call, ranges) : find_holes(call, ranges);

	bracket->outer = omh_interpose_context;
	bracket->owns_result = will_own_result(call);
	bracket->count = 0;
	omh_interpose_context = OMH_IN_CALL;
	if (call->number == SYS_madvise && (int)call->args[2] == MADV_DONTFORK)
		omh_interpose_saw_dontfork = true;
	if (call->number == SYS_munmap && !count && futile)
		futile(true, (void *)call->args[0], call->args[1]);
	for (const struct omh_range *range = ranges; range < ranges + count; range++) {
		if (leaves_hole(call->number))
			omh_owned_remove(range->start, range->length);
		if (is_open)
			bracket->tickets[bracket->count++] = omh_hook_release_begin(
				&omh_memory_interpose, range->start, range->length, range->flags);
	}
	bracket->state = is_open ? omh_call_before(call, ranges, count) : 0;
}

static long end(const struct omh_call *call, struct bracket *bracket, long result)
{
	omh_futile_fn *const futile = omh_interpose_futile;
	struct omh_range range;
	const bool allocated = omh_call_allocated(call, result, &range);

	if (bracket->state)
		omh_call_after(call, result, bracket->state);
	while (bracket->count)
		omh_hook_release_end(bracket->tickets[--bracket->count]);
	if (allocated && bracket->owns_result) {
		/* A mapping that grew in place was disowned, in case it moved. */
		const uintptr_t start =
			call->number == SYS_mremap ? (uintptr_t)result : range.start;

		omh_owned_add(start, range.start + range.length - start);
	}
	if (allocated && omh_interpose_is_open)
		omh_hook_alloc(range.start, range.length, range.flags);
	if (call->number == SYS_mmap && !allocated && futile)
		futile(false, MAP_FAILED, call->args[1]);
	omh_interpose_context = bracket->outer;
	return result;
}

#define WORDS uintptr_t a, uintptr_t b, uintptr_t c, uintptr_t d, uintptr_t e, uintptr_t f

#define DEFINE(name, number, type)                                                                 \
	type omh_symbol_##name(WORDS) OMH_INTERPOSES(name);                                        \
	type omh_symbol_##name(WORDS)                                                              \
	{                                                                                          \
		const struct omh_call call = { number, { a, b, c, d, e, f } };                     \
		word_fn *const function = next.name;                                               \
		struct bracket bracket;                                                            \
                                                                                                   \
		begin(&call, &bracket);                                                            \
		return (type)end(                                                                  \
			&call, &bracket,                                                           \
			(type)(function ? function(a, b, c, d, e, f) : call_kernel(&call)));       \
	}
PLAIN_CALLS(DEFINE)

/* glibc ignores POSIX_MADV_DONTNEED, and hands any other number to the kernel. */
int omh_symbol_posix_madvise(uintptr_t start, size_t length, int advice)
	OMH_INTERPOSES(posix_madvise);
int omh_symbol_posix_madvise(uintptr_t start, size_t length, int advice)
{
	const uintptr_t real = advice == POSIX_MADV_DONTNEED ? MADV_NORMAL : (uintptr_t)advice;
	const struct omh_call call = { SYS_madvise, { start, length, real } };
	word_fn *const function = next.posix_madvise;
	struct bracket bracket;

	begin(&call, &bracket);
	return (int)end(&call, &bracket,
			function ? function(start, length, (uintptr_t)advice, 0, 0, 0)
				 : -omh_syscall(SYS_madvise, start, length, real, 0, 0, 0));
}

long omh_symbol_sbrk(intptr_t increment) OMH_INTERPOSES(sbrk);
long omh_symbol_sbrk(intptr_t increment)
{
	const struct omh_call call = { SYS_brk, { (uintptr_t)__sbrk(0) + (uintptr_t)increment } };
	word_fn *const function = next.sbrk;
	struct bracket bracket;
	long old;

	begin(&call, &bracket);
	old = function ? function((uintptr_t)increment, 0, 0, 0, 0, 0) : (long)__sbrk(increment);
	end(&call, &bracket, old == -1 ? -1 : old + increment);
	return old;
}

int omh_symbol_brk(uintptr_t address) OMH_INTERPOSES(brk);
int omh_symbol_brk(uintptr_t address)
{
	const struct omh_call call = { SYS_brk, { address } };
	word_fn *const function = next.brk;
	struct bracket bracket;
	int result;

	if (!function)
		return omh_symbol_sbrk((intptr_t)(address - (uintptr_t)__sbrk(0))) == -1 ? -1 : 0;
	begin(&call, &bracket);
	result = (int)function(address, 0, 0, 0, 0, 0);
	end(&call, &bracket, result ? -1 : (long)address);
	return result;
}

__attribute__((noinline)) static long watched_syscall(long number, WORDS)
{
	const struct omh_call call = { number, { a, b, c, d, e, f } };
	syscall_fn *const function = next.syscall;
	struct bracket bracket;

	begin(&call, &bracket);
	return end(&call, &bracket,
		   function ? function(number, a, b, c, d, e, f) : call_kernel(&call));
}

long omh_symbol_syscall(long number, WORDS) OMH_INTERPOSES(syscall);
long omh_symbol_syscall(long number, WORDS)
{
	syscall_fn *const function = next.syscall;

#define IS(name, known, type) number == (known) ||
	if (PLAIN_CALLS(IS) number == SYS_brk || !function)
		return watched_syscall(number, a, b, c, d, e, f);
	return function(number, a, b, c, d, e, f);
}
