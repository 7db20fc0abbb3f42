/* The classic calls, over one subscription of each kind. */
#include <errno.h>
#include <pthread.h>
#include <stdio.h>
#include <stdio_ext.h>
#include <string.h>
#include <unistd.h>

#include "components/memory/interpose/interpose.h"
#include "handlers.h"
#include "include/ompi/constants.h"

#pragma GCC visibility push(default)
#include "include/opal/memoryhooks/memory.h"
#include "include/opal/runtime/opal.h"
#pragma GCC visibility pop

#define NOT_DECLARED (-1)

struct kind {
	int support;
	int (*subscribe)(omh_event_fn *fn, void *arg);
	int (*unsubscribe)(omh_event_fn *fn, void *arg);
	_Atomic bool is_subscribed;
	struct omh_handlers handlers;
};

static struct kind releases = { .support = OPAL_MEMORY_FREE_SUPPORT,
				.subscribe = omh_release_subscribe,
				.unsubscribe = omh_release_unsubscribe };
static struct kind allocations = { .support = OPAL_MEMORY_MALLOC_SUPPORT,
				   .subscribe = omh_alloc_subscribe,
				   .unsubscribe = omh_alloc_unsubscribe };

/* Callbacks may take list_lock, so nothing that waits for callbacks may hold it. */
static pthread_mutex_t life_lock = PTHREAD_MUTEX_INITIALIZER, list_lock = PTHREAD_MUTEX_INITIALIZER;
static _Atomic unsigned users;
static _Atomic bool sees_blocks;
static _Atomic int declared_support = NOT_DECLARED;
static OMH_TLS unsigned callback_depth;

static void call_handlers(struct kind *kind, void *buf, size_t length, bool from_alloc)
{
	callback_depth++;
	omh_handlers_call(&kind->handlers, buf, length, from_alloc);
	callback_depth--;
}

static void on_event(void *addr, size_t length, unsigned flags, void *kind)
{
	const enum omh_context context = omh_interpose_context;
	const bool is_block = flags & OMH_EVENT_MALLOC;

	/*
	 * Whatever malloc gives back lay in this block or in blocks freed earlier, each reported
	 * outside its locks. Only a callback's own blocks have no event.
	 */
	if (!is_block && context == OMH_IN_MALLOC && sees_blocks && !callback_depth &&
	    !(flags & OMH_EVENT_SUPPORT_LOST))
		return;
	call_handlers(kind, addr, length, is_block || context != OMH_IN_CALL || !sees_blocks);
}

/* Classic hooks ran before they looked at the arguments, and programs count on it. */
static void on_futile_call(bool is_release, void *addr, size_t length)
{
	if (!callback_depth)
		call_handlers(is_release ? &releases : &allocations, addr, length, false);
}

static bool ptmalloc_is_active(void)
{
	struct omh_component_info info = { .size = sizeof(info) };

	for (size_t i = 0; !omh_component_read(i, &info); i++)
		if (!strcmp(info.name, "ptmalloc"))
			return info.active;
	return false;
}

int opal_mem_hooks_init(void)
{
	int result = OPAL_SUCCESS;

	pthread_mutex_lock(&life_lock);
	if (!users && omh_init()) {
		result = OPAL_ERROR;
	} else if (!users++) {
		sees_blocks = ptmalloc_is_active();
		omh_interpose_futile = on_futile_call;
	}
	pthread_mutex_unlock(&life_lock);
	return result;
}

static void drop_handlers(struct kind *kind)
{
	bool was_subscribed;

	pthread_mutex_lock(&list_lock);
	omh_handlers_clear(&kind->handlers);
	was_subscribed = atomic_exchange(&kind->is_subscribed, false);
	pthread_mutex_unlock(&list_lock);
	if (was_subscribed)
		kind->unsubscribe(on_event, kind);
}

static int fail(int error, const char *why)
{
	omh_set_error(error, "%s", why);
	return OPAL_ERROR;
}

int opal_mem_hooks_finalize(void)
{
	int result = OPAL_SUCCESS;

	if (callback_depth)
		return fail(-EDEADLK, "the memory hooks cannot be finalized from a callback");
	pthread_mutex_lock(&life_lock);
	if (!users) {
		result = fail(-EINVAL, "the memory hooks are not initialized");
	} else if (!--users) {
		omh_interpose_futile = NULL;
		declared_support = NOT_DECLARED;
		drop_handlers(&releases);
		drop_handlers(&allocations);
		result = omh_finalize() ? OPAL_ERROR : OPAL_SUCCESS;
	}
	pthread_mutex_unlock(&life_lock);
	return result;
}

int opal_init(void)
{
	static char buffer[BUFSIZ];

	/* Otherwise the first printf allocates, and a callback may be under malloc's locks. */
	if (!__fbufsize(stdout))
		setvbuf(stdout, buffer, __flbf(stdout) || isatty(STDOUT_FILENO) ? _IOLBF : _IOFBF,
			sizeof(buffer));
	return opal_mem_hooks_init();
}

int opal_finalize(void)
{
	return opal_mem_hooks_finalize();
}

int opal_mem_hooks_support_level(void)
{
	const int declared = declared_support;

	if (declared != NOT_DECLARED)
		return declared;
	if (!users || !(omh_support() & OMH_SUPPORT_RELEASE))
		return 0;
	if (!sees_blocks)
		return OPAL_MEMORY_FREE_SUPPORT | OPAL_MEMORY_CHUNK_SUPPORT;
	return OPAL_MEMORY_FREE_SUPPORT | OPAL_MEMORY_MALLOC_SUPPORT | OPAL_MEMORY_MMAP_SUPPORT;
}

void opal_mem_hooks_set_support(int support)
{
	declared_support = support & 0xffff;
}

static int add(struct kind *kind, omh_any_fn *fn, void *data, bool takes_from_alloc)
{
	bool must_subscribe;
	int result;

	if (!fn)
		return fail(-EINVAL, "the callback is a null pointer");
	if (!(opal_mem_hooks_support_level() & kind->support))
		return OPAL_ERR_NOT_SUPPORTED;
	/* Two threads may both come to subscribe, and neither may return before it is done. */
	must_subscribe = users && !kind->is_subscribed;
	result = must_subscribe ? kind->subscribe(on_event, kind) : 0;
	if (result && result != -EEXIST)
		return OPAL_ERR_OUT_OF_RESOURCE;
	pthread_mutex_lock(&list_lock);
	if (must_subscribe)
		kind->is_subscribed = true;
	result = omh_handlers_add(&kind->handlers, fn, data, takes_from_alloc);
	pthread_mutex_unlock(&list_lock);
	return result;
}

static int drop(struct kind *kind, omh_any_fn *fn)
{
	int result;

	pthread_mutex_lock(&list_lock);
	result = omh_handlers_remove(&kind->handlers, fn);
	pthread_mutex_unlock(&list_lock);
	return result;
}

int opal_mem_hooks_register_alloc(opal_mem_hooks_callback_fn_t *fn, void *data)
{
	return add(&allocations, (omh_any_fn *)fn, data, true);
}

int opal_mem_hooks_register_release(opal_mem_hooks_callback_fn_t *fn, void *data)
{
	return add(&releases, (omh_any_fn *)fn, data, true);
}

int opal_mem_hooks_unregister_alloc(opal_mem_hooks_callback_fn_t *fn)
{
	return drop(&allocations, (omh_any_fn *)fn);
}

int opal_mem_hooks_unregister_release(opal_mem_hooks_callback_fn_t *fn)
{
	return drop(&releases, (omh_any_fn *)fn);
}

void opal_mem_hooks_alloc_hook(void *buf, size_t length, bool from_alloc)
{
	call_handlers(&allocations, buf, length, from_alloc);
}

void opal_mem_hooks_release_hook(void *buf, size_t length, bool from_alloc)
{
	call_handlers(&releases, buf, length, from_alloc);
}

int opal_mem_free_init(void)
{
	return opal_mem_hooks_init();
}

int opal_mem_free_finalize(void)
{
	return opal_mem_hooks_finalize();
}

bool opal_mem_free_is_supported(void)
{
	return opal_mem_hooks_support_level() & OPAL_MEMORY_FREE_SUPPORT;
}

int opal_mem_free_register_handler(opal_mem_free_unpin_fn_t *fn, void *data)
{
	return add(&releases, (omh_any_fn *)fn, data, false);
}

int opal_mem_free_unregister_handler(opal_mem_free_unpin_fn_t *fn)
{
	return drop(&releases, (omh_any_fn *)fn);
}

void opal_mem_free_set_free_support(int support)
{
	const int others = opal_mem_hooks_support_level() & ~OPAL_MEMORY_FREE_SUPPORT;

	opal_mem_hooks_set_support(others | (support ? OPAL_MEMORY_FREE_SUPPORT : 0));
}

void opal_mem_free_release_hook(void *buf, size_t length)
{
	call_handlers(&releases, buf, length, true);
}
