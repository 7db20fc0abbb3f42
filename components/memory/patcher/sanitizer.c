/* Hears of each free from a sanitizer's allocator, in that free. The rest runs in omh_init and in a
 * miss. */
#include "sanitizer.h"

#include <pthread.h>
#include <stdlib.h>

#include "state.h"

#define WEAK __attribute__((weak))

WEAK int __sanitizer_install_malloc_and_free_hooks(void (*on_malloc)(const volatile void *, size_t),
						   void (*on_free)(const volatile void *));
WEAK int __sanitizer_get_ownership(const volatile void *block);
WEAK size_t __sanitizer_get_allocated_size(const volatile void *block);
WEAK void __lsan_init(void);
WEAK void __tsan_init(void);

static bool is_listening;

static void ignore_malloc(const volatile void *block, size_t size)
{
	(void)block;
	(void)size;
}

/* Subscribers do not hear when a sanitizer gives pages back, but by then every block in them has
 * been freed. */
static void report_free(const volatile void *block)
{
	if (atomic_load_explicit(&omh_patcher_is_open, memory_order_relaxed) && block &&
	    __sanitizer_get_ownership(block))
		omh_hook_release(omh_patcher.component, (uintptr_t)block,
				 __sanitizer_get_allocated_size(block),
				 OMH_EVENT_IN_ALLOCATOR | OMH_EVENT_PRECAUTION);
}

const char *omh_sanitizer_open(void)
{
	/* LeakSanitizer by itself instruments nothing, and is an allocator like any other. */
	if (is_listening || !__sanitizer_get_allocated_size || __lsan_init)
		return NULL;
	if (!__sanitizer_get_ownership || !__sanitizer_install_malloc_and_free_hooks ||
	    !__sanitizer_install_malloc_and_free_hooks(ignore_malloc, report_free))
		return "the sanitizer takes no further free hook";
	omh_patcher.has_tsan = __tsan_init;
	is_listening = true;
	return NULL;
}

bool omh_sanitizer_is_in(struct omh_span text)
{
	return is_listening && omh_span_has(text, (const void *)__sanitizer_get_allocated_size);
}

const char *omh_sanitizer_self_test(void)
{
	if (!is_listening)
		return NULL;

	void *volatile block = malloc(1);

	omh_probe_arm((uintptr_t)block, 1);
	free(block);
	return omh_probe_seen() ? NULL : "the sanitizer's allocator does not report its frees";
}

/* See begin_any() in dispatch.c. glibc keeps a thread's descriptor at the top of its stack. */
bool omh_sanitizer_admit(uintptr_t start, size_t length)
{
	if (!OMH_IS_INSTRUMENTED)
		return true;

	uintptr_t low = (uintptr_t)__builtin_frame_address(0), high = (uintptr_t)pthread_self();

	return high < low || start + length <= low || start >= high;
}
