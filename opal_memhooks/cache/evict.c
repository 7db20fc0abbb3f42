/*
 * Eviction, under the cache's lock. Time is counted in the process's misses, and a hit leaves only
 * the referenced bit. From those, each region has a guess of how long until its next use: the last
 * interval between two uses, or the time since the last if that is longer. The victim is the one
 * that would take the most room for the most time, against the cost of registering it again.
 *
 * The newest region is always a candidate, and must be twice as good as an old one to stay. So a
 * loop that does not fit keeps most of itself, and a scan passes through one place. A history of
 * evicted regions gives a newcomer its interval, so a new working set wins on its second pass.
 * When newcomers come back at once, as in double buffering, the next few are given their interval.
 */
#include "cache/evict.h"

#include "cache/reclaim.h"

/* A cache up to this size has all of its regions compared; a larger one, a few in turn. */
#define SMALL_CACHE 32
#define SAMPLE 3
/* A miss passes over this many regions that are in use before it goes uncached. */
#define HELD_SKIPS_MAX 64
/* A region that has been used once is taken to come back after this many cachefuls of misses. */
#define FIRST_GUESS 8
/* If one came back soon after all, this many newcomers are taken to do the same. */
#define TRUST_EARNED 16
/* An unused region's room counts for one more need after each run of this many misses. */
#define MISSES_PER_NEED 8
#define SHRINK_EVERY 4
#define HISTORY_PER_REGION 4
#define WAYS ((size_t)4)
#define HISTORY_MIN 256
/* At most this many are evicted ahead of need, to share one barrier. */
#define AHEAD_MAX 64

/* A search for cold regions passes over this many that are hot or in use. */
#define HOT_SKIPS_MAX 1024

/* In a check: the region was evicted with no interval. */
#define USED_ONCE 2u

struct omh_history {
	uint32_t check, last_use;
};

/* One clock, so that ages can be compared between caches. A simulated cache keeps its own. */
static _Atomic uint32_t process_misses;

static uint64_t hash_of(const struct omh_region *region)
{
	const uint64_t odd = 0x9e3779b97f4a7c15;
	const uint64_t hash = (omh_region_start(region) + region->access) * odd;

	/* One multiplication alone crowds buffers that lie at a regular stride. */
	return (hash ^ hash >> 32) * odd;
}

/* The first of the WAYS places where it may be. */
static struct omh_history *history_of(const struct omh_cache *cache, uint64_t hash)
{
	return &cache->set.history[hash >> (64 - __builtin_ctzll(cache->set.history_size)) & -WAYS];
}

/* Never 0, which is an empty place. */
static uint32_t check_of(uint64_t hash)
{
	return ((uint32_t)(hash >> 8) | 1) & ~USED_ONCE;
}

static void remember(struct omh_cache *cache, const struct omh_region *region)
{
	const size_t wanted = HISTORY_PER_REGION * omh_cache_list(cache, OMH_CACHED)->count;
	const uint64_t hash = hash_of(region);
	struct omh_history *oldest;

	if (unlikely(cache->set.history_size < wanted)) {
		size_t size = HISTORY_MIN;
		struct omh_history *larger;

		while (size < wanted)
			size *= 2;
		if ((larger = omh_arena_take(size * sizeof(*larger)))) {
			cache->set.history = larger;
			cache->set.history_size = size;
		}
	}
	if (!cache->set.history)
		return;
	oldest = history_of(cache, hash);
	for (struct omh_history *way = oldest + 1, *const end = oldest + WAYS; way < end; way++)
		oldest = cache->locked.now - way->last_use > cache->locked.now - oldest->last_use
				 ? way
				 : oldest;
	*oldest = (struct omh_history){ check_of(hash) | (region->interval ? 0 : USED_ONCE),
					region->last_use };
}

/* Of a region that was evicted after one use. One that returns this soon was part of no scan. */
static void note_return(struct omh_cache *cache, uint32_t interval)
{
	const size_t count = omh_cache_list(cache, OMH_CACHED)->count;

	if (interval >= count / 2 || cache->locked.trust >= count)
		return;
	cache->locked.trust += TRUST_EARNED;
	cache->locked.trusted_interval = interval;
}

void omh_evict_note_miss(struct omh_cache *cache, struct omh_region *region,
			 const struct omh_region *overlapped)
{
	const uint32_t now =
		1 + (omh_is_simulated(cache)
			     ? cache->locked.now
			     : atomic_fetch_add_explicit(&process_misses, 1, memory_order_relaxed));

	cache->locked.now = now;
	region->last_use = now;
	region->interval = overlapped ? now - overlapped->last_use : 0;
	if (cache->locked.evictions && cache->set.history) {
		const uint64_t hash = hash_of(region);
		struct omh_history *const known = history_of(cache, hash);

		for (size_t way = 0; way < WAYS; way++)
			if ((known[way].check & ~USED_ONCE) == check_of(hash)) {
				region->interval = now - known[way].last_use;
				if (known[way].check & USED_ONCE)
					note_return(cache, region->interval);
				known[way] = (struct omh_history){ 0, now - UINT32_MAX / 2 };
			}
	}
	if (cache->locked.trust && !region->interval) {
		cache->locked.trust--;
		region->interval = cache->locked.trusted_interval;
	}
}

/* Takes the referenced bit, so the next hit sets it again. Gives the state that it found. */
static inline uint64_t look_at(const struct omh_cache *cache, struct omh_region *region)
{
	_Atomic uint64_t *const word = &omh_ref_of(region)->state;
	const uint64_t state = atomic_load_explicit(word, memory_order_relaxed);
	const uint32_t age = cache->locked.now - region->last_use;

	if (state & OMH_STATE_REFERENCED) {
		atomic_fetch_and_explicit(word, ~OMH_STATE_REFERENCED, memory_order_relaxed);
		region->interval = age ? age : 1;
		region->last_use = cache->locked.now;
	}
	return state;
}

static inline int64_t interval_of(const struct omh_cache *cache, const struct omh_region *region)
{
	return region->interval ? region->interval
				: FIRST_GUESS * (int64_t)cache->set.lists[OMH_CACHED].count;
}

/* A hit does not tell how much of a region it used. So while a cache thrashes, now and then a
 * larger region goes, if that is cheap, to come back at the size that is now wanted. */
static inline bool may_be_too_large(const struct omh_cache *cache, const struct omh_region *region,
				    const struct omh_region *newest)
{
	const size_t length = omh_region_length(region), other = omh_region_length(newest);

	return (cache->locked.misses + 1) % SHRINK_EVERY == 0 && newest->interval &&
	       2 * length > 3 * other && length < 2 * other + OMH_FIXED_COST;
}

/* Twice the guess of the time until its next use. */
static inline int64_t wait_of(const struct omh_cache *cache, const struct omh_region *region)
{
	const struct omh_region *const newest = cache->locked.newest;
	const int64_t age = 2 * (int64_t)(cache->locked.now - region->last_use);
	int64_t wait = interval_of(cache, region);

	/* An old region's interval is blurred by how seldom it is looked at, so by itself it never
	 * costs the region its place. */
	if (region == newest)
		wait *= 2;
	else if (newest && may_be_too_large(cache, region, newest))
		wait = 3 * interval_of(cache, newest);
	else if (newest && wait > interval_of(cache, newest))
		wait = interval_of(cache, newest);
	return wait > age ? wait : age;
}

/*
 * bytes is what has to go, or 0 if it is a region of any size. To count all of a region's room
 * would give a huge one up for a page. But some beyond the need spares the next misses an eviction,
 * and the more so the more misses there have been since its last use.
 */
static inline float burden_of(const struct omh_cache *cache, const struct omh_region *region,
			      size_t bytes)
{
	const size_t length = omh_region_length(region);
	const float size = (float)(int64_t)length;
	const uint32_t needs = 1 + (cache->locked.now - region->last_use) / MISSES_PER_NEED;
	const float wanted = (float)(int64_t)bytes * (float)needs;
	const float useful = wanted > OMH_FIXED_COST ? wanted : OMH_FIXED_COST;
	const float room = !bytes ? 1 : size < useful ? size : useful;

	return (float)wait_of(cache, region) * room / (OMH_FIXED_COST + size);
}

struct choice {
	struct omh_region *region;
	float burden;
};

static inline void consider(const struct omh_cache *cache, struct omh_region *region, size_t bytes,
			    struct choice *choice)
{
	if (look_at(cache, region) & OMH_STATE_LIVE) {
		const float burden = burden_of(cache, region, bytes);

		if (burden > choice->burden && omh_is_idle(region))
			*choice = (struct choice){ region, burden };
	}
}

static void evict(struct omh_cache *cache, struct omh_region *region)
{
	remember(cache, region);
	if (omh_cache_retire(cache, region)) {
		cache->locked.evictions++;
		omh_trace_region(cache, OMH_TRACE_EVICT, region);
	}
}

static bool evict_one(struct omh_cache *cache, size_t bytes, size_t held_skips)
{
	const struct omh_list *const cached = omh_cache_list(cache, OMH_CACHED);
	const struct omh_region *const newest = cache->locked.newest;
	/* A newcomer that has not been seen before nearly always loses. */
	const size_t sample = cached->count <= SMALL_CACHE  ? cached->count
			      : newest && !newest->interval ? 1
							    : SAMPLE;
	struct choice choice = { NULL, -1 };

	if (cache->locked.newest)
		consider(cache, cache->locked.newest, bytes, &choice);
	for (size_t i = 0; i < cached->count; i++) {
		struct omh_region *const region = cached->first;

		if (i >= sample && (choice.region || i - sample >= held_skips))
			break;
		omh_region_move(&cache->set, region, OMH_CACHED);
		consider(cache, region, bytes, &choice);
		/* Regions that have fallen out of use lie together: leave the next for the next. */
		if (choice.region == region && newest && cached->count > SMALL_CACHE)
			break;
	}
	if (choice.region)
		evict(cache, choice.region);
	return choice.region;
}

bool omh_cache_evict_one(struct omh_cache *cache)
{
	return evict_one(cache, 0, HELD_SKIPS_MAX);
}

bool omh_cache_make_room(struct omh_cache *cache, struct omh_amount limit)
{
	const struct omh_list *const waiting = omh_cache_list(cache, OMH_AWAITING_BARRIER);
	struct omh_amount load;

	for (;;) {
		load = omh_cache_load(cache);
		load.regions -= waiting->count;
		load.bytes -= waiting->bytes;
		if (!omh_exceeds(load, limit) ||
		    !evict_one(cache, load.bytes > limit.bytes ? load.bytes - limit.bytes : 0,
			       HELD_SKIPS_MAX))
			break;
	}
	if (waiting->count && omh_exceeds(omh_cache_load(cache), limit)) {
		/* Evict ahead, by at most a sixteenth of the limits. */
		for (size_t n = waiting->count; n < AHEAD_MAX && n < load.regions / 16 &&
						waiting->bytes < limit.bytes / 16 &&
						omh_cache_evict_one(cache);)
			n++;
		omh_cache_drain(cache);
	}
	return !omh_exceeds(omh_cache_load(cache), limit);
}

static size_t bytes_going(const struct omh_cache *cache)
{
	return cache->set.lists[OMH_TO_DEREGISTER].bytes +
	       cache->set.lists[OMH_AWAITING_BARRIER].bytes;
}

size_t omh_cache_shed(struct omh_cache *cache, size_t bytes)
{
	/* First, since an invalid region that proves to be held frees nothing. */
	omh_cache_drain(cache);
	while (bytes_going(cache) < bytes && evict_one(cache, bytes - bytes_going(cache), SIZE_MAX))
		;
	omh_cache_drain(cache);
	return bytes_going(cache);
}

struct cold_search {
	size_t wanted; /* bytes that are colder than least */
	uint32_t least;
	bool evicts;
	size_t found;
	uint32_t coldest;
};

/* Regions that are hot or in use go to the back of the list, so the cold ones gather in front. */
static void search_cold(struct omh_cache *cache, struct cold_search *search)
{
	const struct omh_list *const cached = omh_cache_list(cache, OMH_CACHED);
	struct omh_region *next = cached->first;
	size_t hot = 0, lukewarm = 0;

	if (!omh_is_simulated(cache))
		cache->locked.now = atomic_load_explicit(&process_misses, memory_order_relaxed);
	for (size_t left = cached->count; next && left && search->found < search->wanted &&
					  hot < HOT_SKIPS_MAX && lukewarm < SMALL_CACHE;
	     left--) {
		struct omh_region *const region = next;
		const bool was_hit = look_at(cache, region) & OMH_STATE_REFERENCED;
		const uint32_t coldness =
			omh_is_idle(region) ? OMH_HOT + cache->locked.now - region->last_use : 0;

		next = region->next;
		search->coldest = coldness > search->coldest ? coldness : search->coldest;
		if (coldness > search->least) {
			search->found += omh_region_length(region);
			if (search->evicts)
				evict(cache, region);
		} else if (was_hit || !coldness) {
			omh_region_move(&cache->set, region, OMH_CACHED);
			hot++;
		} else {
			lukewarm++;
		}
	}
}

uint32_t omh_cache_coldness(struct omh_cache *cache)
{
	struct cold_search search = { .wanted = SIZE_MAX, .least = UINT32_MAX };

	if (atomic_load(&cache->set.stale))
		return UINT32_MAX;
	search_cold(cache, &search);
	return search.coldest;
}

size_t omh_cache_cold_bytes(struct omh_cache *cache, size_t enough, uint32_t coldness)
{
	struct cold_search search = { enough, coldness, .found = bytes_going(cache) };

	search_cold(cache, &search);
	return search.found;
}

size_t omh_cache_shed_cold(struct omh_cache *cache, size_t bytes, uint32_t coldness)
{
	struct cold_search search = { bytes, coldness, .evicts = true,
				      .found = bytes_going(cache) };

	search_cold(cache, &search);
	omh_cache_drain(cache);
	return bytes_going(cache);
}
