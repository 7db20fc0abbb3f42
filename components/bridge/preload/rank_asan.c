/*
 * AddressSanitizer stops a program unless its runtime is the first library in the loader's list,
 * for fear that another has taken a function that it must see. The preload passes on each call that
 * it takes, so it stays out of the list while AddressSanitizer starts. ASAN_OPTIONS and
 * __asan_default_options could turn that check off too, but a script or a program may replace them.
 */
#include "door.h"

#include <link.h>
#include <stdbool.h>

#include "rank.h"

typedef int visit_fn(struct dl_phdr_info *info, size_t size, void *arg);

/* NOLINTBEGIN(bugprone-reserved-identifier) */
extern void __asan_init(void) __attribute__((weak));
extern const ElfW(Ehdr) __ehdr_start __attribute__((visibility("hidden")));
/* NOLINTEND(bugprone-reserved-identifier) */

static __typeof__(dl_iterate_phdr) *_Atomic next;
static _Atomic bool has_started;

struct visitor {
	visit_fn *visit;
	void *arg;
};

static int visit_others(struct dl_phdr_info *info, size_t size, void *arg)
{
	const struct visitor *visitor = arg;

	return info->dlpi_addr == (uintptr_t)&__ehdr_start
		       ? 0
		       : visitor->visit(info, size, visitor->arg);
}

RANK_EXPORT int dl_iterate_phdr(visit_fn *visit, void *arg)
{
	if (!next)
		next = dlsym(RTLD_NEXT, "dl_iterate_phdr");
	if (has_started || !__asan_init)
		return next(visit, arg);
	return next(visit_others, &(struct visitor){ visit, arg });
}

/* A preload's constructors run after those of the program's libraries. From here on, a signal
 * handler that unwinds the stack needs no look-up. */
__attribute__((constructor)) static void start(void)
{
	next = dlsym(RTLD_NEXT, "dl_iterate_phdr");
	has_started = true;
}
