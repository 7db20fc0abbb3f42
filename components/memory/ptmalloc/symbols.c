/* The malloc family by name. C++ new and delete, and libc's own users of malloc, come here too.
 * Hook context. */
#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "blocks.h"

static struct {
	void *(*malloc)(size_t);
	void (*free)(void *);
	void *(*calloc)(size_t, size_t);
	void *(*realloc)(void *, size_t);
	void *(*memalign)(size_t, size_t);
	void *(*aligned_alloc)(size_t, size_t);
	int (*posix_memalign)(void **, size_t, size_t);
	void *(*valloc)(size_t);
	void *(*pvalloc)(size_t);
} next;

/*
 * The first malloc comes before the second thread, which pthread_create allocates for. Volatile
 * because libc's headers tell the compiler that dlsym never calls back here.
 */
static volatile enum {
	UNKNOWN,
	FINDING,
	GLIBC,
	FOREIGN
} allocator;
/* Until the allocator is known to be glibc's, no size is small and no block has a header. */
static _Atomic size_t small_limit;
static uintptr_t header_floor = UINTPTR_MAX;

/* What dlsym allocates while it finds the next malloc. Never reused, so zeroed. */
static _Alignas(16) char early[16 << 10];
static size_t early_used;

static bool is_early(const void *block)
{
	return (uintptr_t)block - (uintptr_t)early < sizeof(early);
}

static void *early_allocate(size_t alignment, size_t size)
{
	const size_t unit = alignment > 16 ? alignment : 16;
	const uintptr_t start = ((uintptr_t)early + early_used + 16 + unit - 1) & -unit;
	const size_t offset = start - (uintptr_t)early;

	if (offset >= sizeof(early) || size > sizeof(early) - offset) {
		errno = ENOMEM;
		return NULL;
	}
	early_used = offset + size;
	/* Where glibc has its header, a size that is never small. */
	memcpy(early + offset - 16, (const size_t[]){ size, SIZE_MAX }, 16);
	return early + offset;
}

static bool is_in_glibc(const void *function)
{
	Dl_info its, glibc;

	return dladdr(function, &its) && dladdr(dlsym(RTLD_NEXT, "gnu_get_libc_version"), &glibc) &&
	       its.dli_fbase == glibc.dli_fbase;
}

void omh_symbols_watch_small(bool watch)
{
	small_limit = watch ? 0 : (size_t)getpagesize();
}

/* Also a constructor, for when the library is loaded late and nobody calls it. */
__attribute__((constructor)) static void find_next(void)
{
	int saved;

	if (allocator != UNKNOWN)
		return;
	saved = errno;
	allocator = FINDING;
#define FIND(name) next.name = dlsym(RTLD_NEXT, #name)
	FIND(malloc), FIND(free), FIND(calloc), FIND(realloc), FIND(memalign);
	FIND(aligned_alloc), FIND(posix_memalign), FIND(valloc), FIND(pvalloc);
	allocator = is_in_glibc(next.malloc) && is_in_glibc(next.free) ? GLIBC : FOREIGN;
	if (allocator == GLIBC) {
		omh_symbols_watch_small(false);
		header_floor = 0;
	}
	errno = saved;
}

bool omh_symbols_front_glibc(void)
{
	find_next();
	return allocator == GLIBC;
}

static bool is_quiet(size_t size)
{
	return __builtin_expect(size < atomic_load_explicit(&small_limit, memory_order_relaxed),
				true);
}

static bool is_quiet_block(const void *block)
{
	return __builtin_expect((uintptr_t)block > header_floor, true) &&
	       is_quiet(omh_block_header(block));
}

/* Out of line, so that the quiet path is a few tests and a jump, with no stack frame. */
#define ALLOCATOR(name, parameters, arguments, alignment, size)                                    \
	__attribute__((noinline)) static void *watched_##name parameters                           \
	{                                                                                          \
		enum omh_context outer;                                                            \
                                                                                                   \
		if (!omh_symbols_front_glibc())                                                    \
			return allocator == FINDING ? early_allocate(alignment, size)              \
						    : next.name arguments;                         \
		outer = omh_block_enter();                                                         \
		return omh_block_leave(outer, next.name arguments, size);                          \
	}                                                                                          \
	void *omh_symbol_##name parameters OMH_INTERPOSES(name);                                   \
	void *omh_symbol_##name parameters                                                         \
	{                                                                                          \
		return is_quiet(size) ? next.name arguments : watched_##name arguments;            \
	}

static size_t product(size_t count, size_t size)
{
	return __builtin_mul_overflow(count, size, &size) ? SIZE_MAX : size;
}

/* NOLINTBEGIN(bugprone-macro-parentheses) */
ALLOCATOR(malloc, (size_t size), (size), 0, size)
ALLOCATOR(calloc, (size_t count, size_t size), (count, size), 0, product(count, size))
ALLOCATOR(memalign, (size_t alignment, size_t size), (alignment, size), alignment, size)
ALLOCATOR(aligned_alloc, (size_t alignment, size_t size), (alignment, size), alignment, size)
ALLOCATOR(valloc, (size_t size), (size), (size_t)getpagesize(), size)
ALLOCATOR(pvalloc, (size_t size), (size), (size_t)getpagesize(), size)
/* NOLINTEND(bugprone-macro-parentheses) */

int omh_symbol_posix_memalign(void **block, size_t alignment, size_t size)
	OMH_INTERPOSES(posix_memalign);
int omh_symbol_posix_memalign(void **block, size_t alignment, size_t size)
{
	enum omh_context outer;
	int error;

	if (!omh_symbols_front_glibc() && allocator == FINDING)
		return (*block = early_allocate(alignment, size)) ? 0 : ENOMEM;
	if (allocator == FOREIGN || is_quiet(size))
		return next.posix_memalign(block, alignment, size);
	outer = omh_block_enter();
	error = next.posix_memalign(block, alignment, size);
	omh_block_leave(outer, error ? NULL : *block, size);
	return error;
}

__attribute__((noinline)) static void watched_free(void *block)
{
	if (is_early(block))
		return;
	if (omh_symbols_front_glibc())
		omh_block_free(next.free, block);
	else if (allocator == FOREIGN)
		next.free(block);
}

void omh_symbol_free(void *block) OMH_INTERPOSES(free);
void omh_symbol_free(void *block)
{
	if (is_quiet_block(block))
		next.free(block);
	else
		watched_free(block);
}

/* Gone from the headers, but old programs call it. */
void omh_symbol_cfree(void *block) OMH_INTERPOSES(cfree);
void omh_symbol_cfree(void *block)
{
	watched_free(block);
}

void *omh_symbol_realloc(void *block, size_t size) OMH_INTERPOSES(realloc);
void *omh_symbol_realloc(void *block, size_t size)
{
	size_t old_size = 0;
	void *moved;

	if (is_quiet(size) && is_quiet_block(block))
		return next.realloc(block, size);
	if (is_early(block))
		memcpy(&old_size, (char *)block - 16, sizeof(old_size));
	else if (omh_symbols_front_glibc())
		return omh_block_realloc(next.realloc, block, size);
	else if (allocator == FOREIGN)
		return next.realloc(block, size);
	moved = watched_malloc(size);
	return moved && old_size ? memcpy(moved, block, old_size < size ? old_size : size) : moved;
}
