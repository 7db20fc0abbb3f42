/*
 * Device memory, whose release no hook sees. A region records the chunks that it was registered
 * over, and a hit asks the device whether those under the request are still the same. Never from a
 * hook.
 */
#include "cache/device.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "cache/lookup.h"
#include "cache/miss.h"
#include "cache/reclaim.h"
#include "events/dispatcher.h"

#define WATCHED ((uint64_t)OMH_CHUNK_HAS_ID | OMH_CHUNK_REPORTED)
/* A sweep copies this many chunks each time that it has the lock. */
#define SWEEP_BATCH 16
#define SWEPT_BY_A_MISS 4

/* In rising order, with no gap. */
struct omh_chunks {
	size_t count;
	size_t swept; /* under the cache's lock: the next to look at */
	struct omh_chunk of[];
};

int omh_device_read(struct omh_device *ours, const struct omh_device *theirs)
{
	const int error = OMH_STRUCT_READ(ours, theirs, omh_device, max_bytes);

	if (error)
		return error;
	if (!ours->query)
		return omh_error_null("omh_cache_create", "the device's query");
	if (ours->alignment & (ours->alignment - 1))
		return omh_set_error(
			-EINVAL,
			"omh_cache_create: the device's alignment, %zu, is not a power of two",
			ours->alignment);
	if (!ours->name)
		ours->name = "the device";
	return 0;
}

static inline bool has(const struct omh_chunk *chunk, uintptr_t address)
{
	return address - (uintptr_t)chunk->base < chunk->length;
}

static inline uintptr_t end_of(const struct omh_chunk *chunk)
{
	return (uintptr_t)chunk->base + chunk->length;
}

static inline int query(const struct omh_cache *cache, uintptr_t address, struct omh_chunk *chunk)
{
	int error;

	*chunk = (struct omh_chunk){ .size = sizeof(*chunk) };
	error = cache->device.query(cache->device.context, (const void *)address, chunk);
	return error ? error : has(chunk, address) ? 0 : -ENOENT;
}

/* A device that cannot answer is doubted. For a hit, the chunk must also be ready for a transfer.
 */
static OMH_INLINE bool is_unchanged(const struct omh_cache *cache, const struct omh_chunk *known,
				    uintptr_t address, bool is_hit)
{
	const struct omh_device *const device = &cache->device;
	struct omh_chunk now;

	if (!(known->flags & OMH_CHUNK_HAS_ID))
		return true;
	if (query(cache, address, &now) || now.id[0] != known->id[0] || now.id[1] != known->id[1] ||
	    now.base != known->base || now.length != known->length ||
	    (now.flags ^ known->flags) & WATCHED)
		return false;
	return !(is_hit && now.flags & OMH_CHUNK_UNPREPARED && device->prepare &&
		 device->prepare(device->context, &now));
}

static bool invalidate(struct omh_region *region)
{
	static const struct omh_release late = { .flags = OMH_EVENT_LATE,
						 .tell = omh_trace_invalidation };

	omh_mark(region, &late);
	return false;
}

static OMH_INLINE bool serves(const struct omh_cache *cache, struct omh_region *region,
			      uintptr_t addr, size_t length)
{
	const struct omh_chunks *const chunks = omh_chunks_of(region);
	const struct omh_chunk *chunk = chunks->of, *const last = chunk + chunks->count - 1;

	/* The region's first and last pages may hold other allocations too. */
	if (addr < (uintptr_t)chunk->base || addr + length > end_of(last))
		return false;
	for (size_t count = chunks->count; count > 1; count -= count / 2)
		if ((uintptr_t)chunk[count / 2].base <= addr)
			chunk += count / 2;
	for (uintptr_t at = addr; at < addr + length; at = end_of(chunk++))
		if (!is_unchanged(cache, chunk, at, true))
			return invalidate(region);
	return true;
}

static __attribute__((noinline)) struct omh_ref *search(struct omh_cache *cache, uintptr_t addr,
							size_t length, unsigned access)
{
	uint64_t indexes = omh_indexes_for(cache, access);
	struct omh_ref *ref;

	while ((ref = omh_cache_find(cache, &indexes, omh_untagged(addr), length)) &&
	       !serves(cache, omh_region_of(ref), addr, length))
		if (!omh_drop(ref))
			omh_hold_undone(ref);
	return ref;
}

/* The usual hit, counted as a host cache's is. Anything else is left to the full search. */
struct omh_ref *omh_device_find(struct omh_cache *cache, uintptr_t addr, size_t length,
				unsigned access)
{
	const struct omh_index *const index = &cache->set.indexes[access];
	struct omh_hot_part *const hot = omh_this_thread;
	const uintptr_t start = omh_untagged(addr);
	struct omh_ref *ref;

	if (likely(!omh_is_fenced(cache) && !omh_fast_ref(hot) && omh_is_cacheable(start, length) &&
		   (ref = omh_index_guess(index, start)))) {
		omh_store_fast_ref(hot, ref);
		if (likely(omh_may_hit(hot, ref) && omh_covers(ref, index, start, length) &&
			   serves(cache, omh_region_of(ref), addr, length)))
			return ref;
		omh_uncount(ref);
	}
	return search(cache, addr, length, access);
}

bool omh_device_check(const struct omh_cache *cache, struct omh_region *region)
{
	const struct omh_chunks *const chunks = omh_chunks_of(region);

	for (size_t i = 0; chunks && i < chunks->count; i++)
		if (!is_unchanged(cache, &chunks->of[i], (uintptr_t)chunks->of[i].base, false))
			return invalidate(region);
	return true;
}

static int refuse(const struct omh_cache *cache, const struct omh_request *request, int error,
		  uintptr_t address)
{
	if (error == -ENOENT)
		return omh_set_error(
			-EFAULT,
			"%s: %s has no memory at %p: it is a hole, the host's or another device's",
			request->function, cache->device.name, (void *)address);
	if (error > 0)
		return omh_set_error(-EIO, "%s: %s gave %d at %p, and not 0 or a negative errno",
				     request->function, cache->device.name, error, (void *)address);
	return omh_set_error(error, "%s: %s failed at %p: %s", request->function,
			     cache->device.name, (void *)address, strerror(-error));
}

/* Lists and prepares the chunks under the range, in request->chunks, which the caller frees. */
static int survey(const struct omh_cache *cache, struct omh_request *request, uintptr_t addr,
		  size_t length)
{
	for (size_t count = 0, offset = 0; offset < length; count++) {
		const unsigned serial = omh_error_serial();
		struct omh_chunk *chunk;
		int error;

		if (!(count & (count - 1))) {
			struct omh_chunks *const more =
				realloc(request->chunks,
					sizeof(*more) + (count ? 2 * count : 1) * sizeof(*chunk));

			if (!more)
				return omh_set_error(
					-ENOMEM, "%s: there is no memory for a list of %zu chunks",
					request->function, count + 1);
			request->chunks = more;
		}
		*request->chunks = (struct omh_chunks){ .count = count + 1 };
		chunk = &request->chunks->of[count];
		error = query(cache, addr + offset, chunk);
		if (!error && cache->device.prepare)
			error = cache->device.prepare(cache->device.context, chunk);
		if (error) /* the device may know the cause better */
			return error < 0 && error != -ENOENT && omh_error_serial() != serial
				       ? error
				       : refuse(cache, request, error, addr + offset);
		request->uncached |= !(chunk->flags & WATCHED);
		offset = end_of(chunk) - addr;
	}
	return 0;
}

int omh_device_miss(struct omh_cache *cache, struct omh_request *request, uintptr_t addr,
		    size_t length, struct omh_ref **ref)
{
	bool registered;
	int error = survey(cache, request, addr, length);

	if (!error) {
		omh_cache_lock(cache);
		omh_device_sweep(cache, SWEPT_BY_A_MISS);
		omh_cache_unlock(cache);
		error = omh_cache_miss(cache, request, ref, &registered);
	}
	if (error || omh_chunks_of(omh_region_of(*ref)) != request->chunks) {
		free(request->chunks);
		return error;
	}
	/* If the memory changed during reg, the registration serves this one get. */
	omh_device_check(cache, omh_region_of(*ref));
	/* Nothing tells of a free, so the library's thread must now come and look. */
	if (atomic_load(&cache->set.wakes) & OMH_CACHE_BACKGROUND)
		omh_set_wake(&cache->set);
	return 0;
}

struct sample {
	struct omh_region *region;
	const struct omh_chunks *owner; /* compared, never followed */
	struct omh_chunk chunk;
};

/* Copies, since a reference would keep flush and destroy from their work. */
static size_t take_samples(struct omh_cache *cache, struct sample *samples, size_t *regions)
{
	size_t count = 0;

	for (struct omh_region *region;
	     count < SWEEP_BATCH && *regions && (region = omh_cache_list(cache, OMH_CACHED)->first);
	     count++) {
		struct omh_chunks *const chunks = omh_chunks_of(region);

		samples[count] = (struct sample){ region, chunks, chunks->of[chunks->swept++] };
		if (chunks->swept == chunks->count) {
			chunks->swept = 0;
			omh_region_move(&cache->set, region, OMH_CACHED);
			--*regions;
		}
	}
	return count;
}

void omh_device_sweep(struct omh_cache *cache, size_t regions)
{
	const unsigned generation = omh_generation;
	struct sample samples[SWEEP_BATCH];
	int cancel_state;

	if (regions > omh_cache_list(cache, OMH_CACHED)->count)
		regions = omh_cache_list(cache, OMH_CACHED)->count;
	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
	for (size_t count; (count = take_samples(cache, samples, &regions));) {
		uint32_t gone = 0;

		cache->locked.visitors++;
		pthread_mutex_unlock(&cache->set.lock);
		for (size_t i = 0; i < count; i++)
			if (!is_unchanged(cache, &samples[i].chunk,
					  (uintptr_t)samples[i].chunk.base, false))
				gone |= 1u << i;
		pthread_mutex_lock(&cache->set.lock);
		if (generation != omh_generation)
			break;
		cache->locked.visitors--;
		/* A region that was recycled meanwhile can pass for the old, which costs a miss. */
		for (; gone; gone &= gone - 1) {
			const struct sample *const sample = &samples[__builtin_ctz(gone)];

			if (omh_set_of(sample->region) == &cache->set &&
			    sample->region->list == OMH_CACHED &&
			    omh_chunks_of(sample->region) == sample->owner)
				invalidate(sample->region);
		}
		omh_cache_collect(cache);
	}
	pthread_setcancelstate(cancel_state, NULL);
}
