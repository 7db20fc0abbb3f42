/*
 * __malloc_hook and its kin, before glibc 2.34. They see what symbols cannot: a process that loaded
 * this library late, and code that calls __libc_malloc. The usual way from a hook to the allocator
 * unsets the hook meanwhile, and so loses other threads' calls; these use a trampoline instead.
 */
#include <gnu/libc-version.h>
#include <string.h>

#include "blocks.h"
#include "trampoline.h"

enum {
	MALLOC,
	FREE,
	REALLOC,
	MEMALIGN,
	HOOKS
};

/* Each hook takes its function's arguments and then the caller's address: at most three words. */
typedef void *hook_fn(uintptr_t, uintptr_t, uintptr_t);

static struct hook {
	hook_fn *_Atomic *variable;
	hook_fn *ours, *earlier, *trampoline;
} hooks[HOOKS];

static _Atomic bool is_pending;
static OMH_TLS bool is_chaining;
static OMH_TLS uintptr_t caller;

static void *pass_on(int which, uintptr_t a, uintptr_t b, uintptr_t c)
{
	void *result;

	if (!hooks[which].earlier || is_chaining)
		return hooks[which].trampoline(a, b, c);
	is_chaining = true;
	result = hooks[which].earlier(a, b, c);
	is_chaining = false;
	/* A hook written the usual way ends by putting itself back, over ours. */
	for (struct hook *hook = hooks; hook < hooks + HOOKS; hook++) {
		hook_fn *earlier = hook->earlier;

		atomic_compare_exchange_strong(hook->variable, &earlier, hook->ours);
	}
	return result;
}

static void *malloc_hook(uintptr_t size, uintptr_t from, uintptr_t unused)
{
	const enum omh_context outer = omh_block_enter();

	return omh_block_leave(outer, pass_on(MALLOC, size, from, unused), size);
}

static void *memalign_hook(uintptr_t alignment, uintptr_t size, uintptr_t from)
{
	const enum omh_context outer = omh_block_enter();

	return omh_block_leave(outer, pass_on(MEMALIGN, alignment, size, from), size);
}

static void pass_free(void *block)
{
	pass_on(FREE, (uintptr_t)block, caller, 0);
}

static void *free_hook(uintptr_t block, uintptr_t from, uintptr_t unused)
{
	(void)unused;
	caller = from;
	omh_block_free(pass_free, (void *)block);
	return NULL;
}

static void *pass_realloc(void *block, size_t size)
{
	return pass_on(REALLOC, (uintptr_t)block, size, caller);
}

static void *realloc_hook(uintptr_t block, uintptr_t size, uintptr_t from)
{
	caller = from;
	return omh_block_realloc(pass_realloc, (void *)block, size);
}

/* glibc starts with hooks that unset themselves, and the malloc hook too, at their first call. */
static void spend_initial_hooks(void *const entries[HOOKS])
{
	hook_fn *const allocate = entries[MALLOC], *const release = entries[FREE];
	hook_fn *earlier;

	release((uintptr_t)allocate(1, 0, 0), 0, 0);
	earlier = *hooks[MALLOC].variable;
	release((uintptr_t)((hook_fn *)entries[REALLOC])(0, 1, 0), 0, 0);
	release((uintptr_t)((hook_fn *)entries[MEMALIGN])(1, 1, 0), 0, 0);
	if (earlier)
		*hooks[MALLOC].variable = earlier;
}

static const struct {
	const char *function, *variable;
	hook_fn *ours;
} names[HOOKS] = {
	[MALLOC] = { "malloc", "__malloc_hook", malloc_hook },
	[FREE] = { "free", "__free_hook", free_hook },
	[REALLOC] = { "realloc", "__realloc_hook", realloc_hook },
	[MEMALIGN] = { "memalign", "__memalign_hook", memalign_hook },
};
static void *_Atomic found_entries[HOOKS], *_Atomic found_variables[HOOKS];

void omh_hooks_find(void)
{
	for (size_t i = 0; i < HOOKS && strverscmp(gnu_get_libc_version(), "2.34") < 0; i++) {
		found_entries[i] = dlsym(RTLD_NEXT, names[i].function);
		found_variables[i] = omh_global_symbol(names[i].variable);
	}
}

bool omh_hooks_prepare(void)
{
	void *entries[HOOKS], *variables[HOOKS], *trampolines[HOOKS];

	if (hooks[0].trampoline)
		return true;
	for (size_t i = 0; i < HOOKS; i++) {
		entries[i] = found_entries[i];
		variables[i] = found_variables[i];
		if (!entries[i] || !variables[i])
			return false;
	}
	if (!omh_trampolines_make(HOOKS, entries, variables, trampolines))
		return false;
	for (size_t i = 0; i < HOOKS; i++)
		hooks[i] = (struct hook){ variables[i], names[i].ours, NULL, trampolines[i] };
	spend_initial_hooks(entries);
	is_pending = true;
	return true;
}

void omh_hooks_install(void)
{
	if (!atomic_load_explicit(&is_pending, memory_order_relaxed) ||
	    !atomic_exchange(&is_pending, false))
		return;
	for (struct hook *hook = hooks; hook < hooks + HOOKS; hook++) {
		hook_fn *earlier = *hook->variable;

		do
			hook->earlier = earlier;
		while (!atomic_compare_exchange_weak(hook->variable, &earlier, hook->ours));
	}
}
