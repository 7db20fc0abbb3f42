/*
 * Hooks in the function tables of the malloc zones.
 *
 * libmalloc can leave a freed block's pages for the kernel to take later, with no call that could
 * be hooked. So each free is a release of every page that its block touches.
 */
#include "darwin.h"

#include <pthread.h>
#include <unistd.h>

#define MAX_ZONES 256
#define NEWEST_VERSION 16

/* Each hooked slot, and the first zone version that has it. An older zone ends before it. */
#define SLOTS(X)                                                                                   \
	X(malloc, 0)                                                                               \
	X(calloc, 0)                                                                               \
	X(valloc, 0)                                                                               \
	X(free, 0)                                                                                 \
	X(realloc, 0)                                                                              \
	X(destroy, 0)                                                                              \
	X(batch_malloc, 0)                                                                         \
	X(batch_free, 0)                                                                           \
	X(memalign, 5)                                                                             \
	X(free_definite_size, 6)                                                                   \
	X(pressure_relief, 8)                                                                      \
	X(try_free_default, 13)                                                                    \
	X(malloc_with_options, 15)                                                                 \
	X(malloc_type_malloc, 16)                                                                  \
	X(malloc_type_calloc, 16)                                                                  \
	X(malloc_type_realloc, 16)                                                                 \
	X(malloc_type_memalign, 16)                                                                \
	X(malloc_type_malloc_with_options, 16)
#define HAS(zone, slot, since) ((long)(zone)->version >= (since) && (zone)->slot)

/* Written under the lock. Hooks read without it. */
static struct patch {
	_Atomic(malloc_zone_t *) zone;
	malloc_zone_t original;
} patches[MAX_ZONES];
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

/* The block whose release this thread has reported, or the zone that is allocating for it, while
 * that zone may call another. Not _Thread_local, whose first touch calls malloc. */
static pthread_key_t busy_with;
static bool has_key;

static struct patch *find(const malloc_zone_t *zone)
{
	for (struct patch *patch = patches; patch < patches + MAX_ZONES; patch++)
		if (atomic_load_explicit(&patch->zone, memory_order_relaxed) == zone)
			return patch;
	return NULL;
}

static const malloc_zone_t *original(const malloc_zone_t *zone)
{
	/* Pairs with the fence in write_slots(), through the caller's load of the hook. */
	atomic_thread_fence(memory_order_acquire);
	const struct patch *patch = find(zone);

	/* A copy of a patched zone has its hooks, and its size function, which is never hooked. */
	for (size_t i = 0; !patch && i < MAX_ZONES; i++)
		if (patches[i].zone && patches[i].original.size == zone->size)
			patch = &patches[i];
	return &(patch ? patch : patches)->original;
}

/* ---- Events ---- */

struct call {
	bool entered, releasing;
	void *outer;
	omh_ticket ticket;
};

static struct call enter(const void *subject)
{
	struct call call = { .entered = true, .outer = pthread_getspecific(busy_with) };

	pthread_setspecific(busy_with, subject);
	return call;
}

static struct call enter_bracket(const void *subject, uintptr_t start, size_t length,
				 unsigned flags)
{
	omh_ticket ticket = omh_hook_release_begin(omh_darwin_self, start, length,
						   OMH_EVENT_PRECAUTION | flags);
	struct call call = enter(subject);

	call.releasing = true;
	call.ticket = ticket;
	return call;
}

static struct call enter_allocation(const malloc_zone_t *zone)
{
	unsigned audience = atomic_load_explicit(&omh_hook_audience, memory_order_relaxed);

	return omh_darwin_is_open && audience & OMH_AUDIENCE_ALLOC ? enter(zone)
								   : (struct call){ 0 };
}

/* Another zone's block has size 0 here, and is reported by the zone that it is passed on to. */
static struct call enter_release(malloc_zone_t *zone, void *block, unsigned flags)
{
	if (!omh_darwin_is_open || !block)
		return enter_allocation(zone);
	const void *outer = pthread_getspecific(busy_with);
	size_t size = outer == block ? 0 : zone->size(zone, block);
	uintptr_t start = (uintptr_t)block, page = (uintptr_t)getpagesize();

	if (!size)
		return (struct call){ 0 };
	if (!outer)
		omh_hook_release(omh_darwin_self, start, size, OMH_EVENT_MALLOC | flags);
	return enter_bracket(block, start & -page, (start % page + size + page - 1) & -page,
			     outer ? OMH_EVENT_IN_ALLOCATOR : 0);
}

/* For calls that can release any of a zone's pages, which may be anywhere. */
static struct call enter_sweep(const malloc_zone_t *zone)
{
	return omh_darwin_is_open ? enter_bracket(zone, 0, SIZE_MAX, OMH_EVENT_IN_ALLOCATOR)
				  : (struct call){ 0 };
}

static void leave(struct call call)
{
	if (call.entered)
		pthread_setspecific(busy_with, call.outer);
	if (call.releasing)
		omh_hook_release_end(call.ticket);
}

/* After leave. Only the outermost zone reports, as when the nano zone has called its helper. */
static void *allocated(struct call call, malloc_zone_t *zone, void *block)
{
	if (block && call.entered && !call.outer)
		omh_hook_alloc((uintptr_t)block, zone->size(zone, block), OMH_EVENT_MALLOC);
	return block;
}

/* ---- Hooks ---- */

#define UNWRAP(...) __VA_ARGS__
#define GIVES(slot, entry, parameters, ...)                                                        \
	static void *hook_##slot(malloc_zone_t *zone, UNWRAP parameters)                           \
	{                                                                                          \
		struct call call = entry;                                                          \
		void *result = original(zone)->slot(zone, __VA_ARGS__);                            \
                                                                                                   \
		leave(call);                                                                       \
		return allocated(call, zone, result);                                              \
	}
#define ALLOCATES(slot, ...) GIVES(slot, enter_allocation(zone), __VA_ARGS__)
#define RESIZES(slot, ...)                                                                         \
	GIVES(slot, enter_release(zone, block, OMH_EVENT_PRECAUTION), __VA_ARGS__)
#define FREES(slot, parameters, ...)                                                               \
	static void hook_##slot(malloc_zone_t *zone, UNWRAP parameters)                            \
	{                                                                                          \
		struct call call = enter_release(zone, block, 0);                                  \
                                                                                                   \
		original(zone)->slot(zone, __VA_ARGS__);                                           \
		leave(call);                                                                       \
	}

ALLOCATES(malloc, (size_t size), size)
ALLOCATES(calloc, (size_t count, size_t size), count, size)
ALLOCATES(valloc, (size_t size), size)
ALLOCATES(memalign, (size_t align, size_t size), align, size)
ALLOCATES(malloc_with_options, (size_t align, size_t size, uint64_t options), align, size, options)
ALLOCATES(malloc_type_malloc, (size_t size, malloc_type_id_t type), size, type)
ALLOCATES(malloc_type_calloc, (size_t count, size_t size, malloc_type_id_t type), count, size, type)
ALLOCATES(malloc_type_memalign, (size_t align, size_t size, malloc_type_id_t type), align, size,
	  type)
ALLOCATES(malloc_type_malloc_with_options,
	  (size_t align, size_t size, uint64_t options, malloc_type_id_t type), align, size,
	  options, type)
RESIZES(realloc, (void *block, size_t size), block, size)
RESIZES(malloc_type_realloc, (void *block, size_t size, malloc_type_id_t type), block, size, type)
FREES(free, (void *block), block)
FREES(free_definite_size, (void *block, size_t size), block, size)
FREES(try_free_default, (void *block), block)

static unsigned hook_batch_malloc(malloc_zone_t *zone, size_t size, void **blocks, unsigned wanted)
{
	struct call call = enter_allocation(zone);
	unsigned count = original(zone)->batch_malloc(zone, size, blocks, wanted);

	leave(call);
	for (unsigned i = 0; i < count; i++)
		allocated(call, zone, blocks[i]);
	return count;
}

/* One at a time, so that each block has its bracket. */
static void hook_batch_free(malloc_zone_t *zone, void **blocks, unsigned count)
{
	for (unsigned i = 0; i < count; i++) {
		struct call call = enter_release(zone, blocks[i], 0);

		original(zone)->batch_free(zone, &blocks[i], 1);
		leave(call);
	}
}

static size_t hook_pressure_relief(malloc_zone_t *zone, size_t goal)
{
	struct call call = enter_sweep(zone);
	size_t released = original(zone)->pressure_relief(zone, goal);

	leave(call);
	return released;
}

static bool write_slots(malloc_zone_t *zone, const malloc_zone_t *from);

/* Forgets the zone first, because its address may be another's as soon as it is destroyed. */
static void hook_destroy(malloc_zone_t *zone)
{
	struct call call = enter_sweep(zone);

	pthread_mutex_lock(&lock);
	struct patch *patch = find(zone);
	void (*destroy)(malloc_zone_t *) = original(zone)->destroy;

	if (patch && write_slots(zone, &patch->original))
		patch->zone = NULL;
	pthread_mutex_unlock(&lock);
	destroy(zone);
	leave(call);
}

/* ---- Patching ---- */

#define HOOK(slot, since) .slot = hook_##slot,
static const malloc_zone_t hooks = { SLOTS(HOOK) };

/* Assigns through the typed fields, which is what signs the pointers on arm64e. */
static bool write_slots(malloc_zone_t *zone, const malloc_zone_t *from)
{
	size_t length = 0;

#define MEASURE(slot, since)                                                                       \
	if (HAS(zone, slot, since))                                                                \
		length = offsetof(malloc_zone_t, slot) + sizeof(zone->slot);
	SLOTS(MEASURE)
	int protection = omh_darwin_unprotect(zone, length);

	if (protection < 0)
		return false;
	/* Pairs with the fence in original(). */
	atomic_thread_fence(memory_order_release);
#define WRITE(slot, since)                                                                         \
	if (HAS(zone, slot, since))                                                                \
		zone->slot = from->slot;
	SLOTS(WRITE)
	omh_darwin_protect(zone, length, protection);
	return true;
}

static const char *patch_zone(malloc_zone_t *zone)
{
	struct patch *known = find(zone), *patch = known ? known : find(NULL);

	if (zone->version > NEWEST_VERSION)
		return "a malloc zone is newer than this library, and may free in unknown ways";
	if (!patch)
		return "the process has more than 256 malloc zones";
	/* A copy of a patched zone brings hooks along, which must not become its originals. */
	malloc_zone_t saved = *original(zone);

	saved.size = zone->size;
#define SAVE(slot, since)                                                                          \
	if (HAS(zone, slot, since) && zone->slot != hooks.slot)                                    \
		saved.slot = zone->slot;
	SLOTS(SAVE)
	patch->original = saved;
	patch->zone = zone;
	if (write_slots(zone, &hooks))
		return NULL;
	if (!known)
		patch->zone = NULL;
	return "a malloc zone cannot be made writable";
}

/* Patching again would loop if the newcomer calls our hook, and nothing shows whether it does. */
static const char *check_zone(const malloc_zone_t *zone)
{
#define CHECK(slot, since)                                                                         \
	if (HAS(zone, slot, since) && zone->slot != hooks.slot)                                    \
		return "another library replaced the hooks in a malloc zone";
	SLOTS(CHECK)
	return NULL;
}

const char *omh_zones_patch(void)
{
	malloc_zone_t *const *zones;

	pthread_mutex_lock(&lock);
	has_key = has_key || !pthread_key_create(&busy_with, NULL);
	unsigned count = omh_darwin_list_zones(&zones);
	const char *why = !has_key ? "no thread-specific key is left"
			  : !count ? "the malloc zones cannot be listed"
				   : NULL;

	for (unsigned i = 0; i < count && !why; i++) {
		malloc_zone_t *zone = zones[i];

		why = find(zone) ? check_zone(zone) : patch_zone(zone);
	}
	pthread_mutex_unlock(&lock);
	return why;
}

void omh_zones_await_readers(void)
{
	pthread_mutex_lock(&lock);
	pthread_mutex_unlock(&lock);
}

bool omh_zones_refresh(void)
{
	const char *why = omh_darwin_is_open ? omh_zones_patch() : NULL;

	if (why)
		omh_hook_lost(omh_darwin_self, why);
	return !why;
}

/* ---- Fork ---- */

static bool was_whole;

/* Only zones that are registered may be read: another may be gone, with no call of its destroy. */
static void before_fork(void)
{
	malloc_zone_t *const *zones;

	pthread_mutex_lock(&lock);
	was_whole = true;
	for (unsigned i = omh_darwin_list_zones(&zones); i--;) {
		const malloc_zone_t *zone = zones[i];

		was_whole &= !find(zone) || !check_zone(zone);
	}
	pthread_mutex_unlock(&lock);
}

/* libmalloc has just given the nano zone new functions, which never call the ones they replace. */
static void after_fork_in_child(void)
{
	malloc_zone_t *const *zones;

	lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
	for (unsigned i = was_whole ? omh_darwin_list_zones(&zones) : 0; i--;)
		if (find(zones[i]) && check_zone(zones[i]))
			patch_zone(zones[i]);
}

const char *omh_zones_watch_forks(void)
{
	static bool is_watching;

	is_watching = is_watching || !pthread_atfork(before_fork, NULL, after_fork_in_child);
	return is_watching ? NULL : "there is no memory for a fork handler";
}
