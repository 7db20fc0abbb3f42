/*
 * ptmalloc's block events. Built with OLD_HOOKS for a glibc before 2.34, and with LATE as a library
 * whose main is called after a dlopen, where the hooks alone must do.
 */
#include <errno.h>
#include <malloc.h>
#include <pthread.h>
#include <stdbool.h>
#include <string.h>

#include "expect.h"
#include "opal_memhooks.h"

struct heard {
	unsigned count, flags;
	uintptr_t start;
	size_t length;
};

static _Thread_local volatile struct heard __attribute__((tls_model("initial-exec"))) allocated,
	released;

static void note(volatile struct heard *heard, void *addr, size_t length, unsigned flags)
{
	if (flags & OMH_EVENT_MALLOC)
		*heard = (struct heard){ heard->count + 1, flags, (uintptr_t)addr, length };
}

static void on_alloc(void *addr, size_t length, unsigned flags, void *arg)
{
	(void)arg;
	note(&allocated, addr, length, flags);
}

static void on_release(void *addr, size_t length, unsigned flags, void *arg)
{
	(void)arg;
	note(&released, addr, length, flags);
}

static void start(void)
{
	EXPECT(!omh_init() && omh_support() & OMH_SUPPORT_ALLOC);
	EXPECT(!omh_alloc_subscribe(on_alloc, NULL) && !omh_release_subscribe(on_release, NULL));
	free(malloc(1));
	allocated.count = released.count = 0;
}

static void expect_one(volatile struct heard *heard, uintptr_t start, size_t length, unsigned flags)
{
	EXPECT(heard->count == 1 && heard->start == start && heard->length == length);
	EXPECT(heard->flags == (flags | OMH_EVENT_MALLOC));
	heard->count = 0;
}

static void expect_life(void *block, size_t alignment, void (*release)(void *))
{
	const uintptr_t start = (uintptr_t)block;
	const size_t usable = malloc_usable_size(block);

	EXPECT(block && start % alignment == 0 && !released.count);
	expect_one(&allocated, start, usable, 0);
	release(block);
	expect_one(&released, start, usable, 0);
}

static void each_form_gives_one_event_with_the_usable_size(void)
{
	void *block;

	start();
	for (size_t size = 0; size < 50 << 20; size = size * 7 + 1) {
		expect_life(malloc(size), 16, free); /* NOLINT: a size of zero is meant */
		expect_life(calloc(size, 1), 16, free);
		expect_life(realloc(NULL, size), 16, free);
		expect_life(memalign(1 << 20, size), 1 << 20, free);
		expect_life(aligned_alloc(64, size * 64 % (1 << 20)), 64, free);
		expect_life(valloc(size), 4096, free);
		expect_life(pvalloc(size), 4096, free);
		EXPECT(!posix_memalign(&block, 256, size));
		expect_life(block, 256, free);
	}
	expect_life(strdup("libc's own call"), 16, free);
#if __GLIBC_PREREQ(2, 26)
	expect_life(reallocarray(NULL, 100, 100), 16, free);
#endif
}

static void realloc_is_a_release_and_an_allocation(void)
{
	const size_t sizes[] = { 100, 1 << 20, 40 << 20, 5000, 20, SIZE_MAX / 2, 0 };
	char *block = malloc(10);

	start();
	block[0] = 'x';
	for (size_t i = 0; block; i++) {
		const uintptr_t old = (uintptr_t)block;
		const size_t usable = malloc_usable_size(block);
		char *moved = realloc(block, sizes[i]);

		expect_one(&released, old, usable, sizes[i] ? OMH_EVENT_PRECAUTION : 0);
		EXPECT(moved || !sizes[i] || (sizes[i] == SIZE_MAX / 2 && errno == ENOMEM));
		block = moved || !sizes[i] ? moved : block;
		EXPECT(!block || block[0] == 'x');
		if (block)
			expect_one(&allocated, (uintptr_t)block, malloc_usable_size(block), 0);
	}
	EXPECT(!allocated.count);
}

static void failures_and_null_give_no_event(void)
{
	volatile size_t vast = SIZE_MAX / 2;

	start();
	EXPECT(!malloc(vast) && errno == ENOMEM && !calloc(vast, 4) && !memalign(64, vast));
	free(NULL);
	EXPECT(!allocated.count && !released.count);
}

static void events_end_with_finalize_and_return_with_init(void)
{
	start();
	EXPECT(!omh_finalize());
	allocated.count = released.count = 0;
	free(malloc(100000));
	EXPECT(!allocated.count && !released.count);
	start();
	expect_life(malloc(100), 16, free);
}

#ifdef OLD_HOOKS
/* No symbol of ours has these names. */
void *__libc_malloc(size_t size);
void __libc_free(void *block);
#else
#define __libc_malloc malloc
#define __libc_free free
#endif

static void *allocate_often(void *unused)
{
	for (size_t i = 0; i < 100000; i++) {
		allocated.count = released.count = 0;
		expect_life(__libc_malloc(1 + i % 5000), 16, __libc_free);
	}
	return unused;
}

static void no_thread_loses_an_event_to_another(void)
{
	pthread_t threads[4];

	start();
	for (size_t i = 0; i < 4; i++)
		EXPECT(!pthread_create(&threads[i], NULL, allocate_often, NULL));
	for (size_t i = 0; i < 4; i++)
		EXPECT(!pthread_join(threads[i], NULL));
}

#ifdef OLD_HOOKS
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"
static volatile unsigned earlier_calls;

/* Written the usual way. */
static void *earlier_hook(size_t size, const void *caller)
{
	void *block;

	EXPECT(caller);
	earlier_calls++;
	__malloc_hook = NULL;
	block = malloc(size);
	__malloc_hook = earlier_hook;
	return block;
}

static void an_earlier_hook_is_chained(void)
{
	free(malloc(1));
	__malloc_hook = earlier_hook;
	start();
	earlier_calls = 0;
	for (int i = 0; i < 10; i++) {
		expect_life(malloc(100), 16, free);
		expect_life(__libc_malloc(100000), 16, __libc_free);
	}
	EXPECT(earlier_calls == 20 && __malloc_hook != earlier_hook && __free_hook);
}

static void hooks_wait_until_they_are_needed(void)
{
	EXPECT(!omh_init());
	free(malloc(100000));
#ifdef LATE
	EXPECT(__free_hook && !(omh_support() & OMH_SUPPORT_RELEASE));
#else
	EXPECT(!__free_hook);
#endif
}
#endif

int main(void)
{
	return RUN(each_form_gives_one_event_with_the_usable_size) |
	       RUN(realloc_is_a_release_and_an_allocation) | RUN(failures_and_null_give_no_event) |
	       RUN(events_end_with_finalize_and_return_with_init) |
#ifdef OLD_HOOKS
	       RUN(an_earlier_hook_is_chained) | RUN(hooks_wait_until_they_are_needed) |
#endif
	       RUN(no_thread_loses_an_event_to_another);
}
