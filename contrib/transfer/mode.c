/* How each mode that omh-transfer compares gets a key for a buffer, and gives it back. */
#include <errno.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "buffers.h"
#include "job.h"
#include "mode.h"

enum {
	/* A buffer serves as source and as target, of reads and of writes. */
	ACCESS = OMH_ACCESS_LOCAL_WRITE | OMH_ACCESS_REMOTE_WRITE | OMH_ACCESS_REMOTE_READ,
	DEAF_REGIONS = 128,
};

struct region {
	char *start;
	size_t length;
	void *key;
};

static const struct omh_registrar *registrar;
static size_t budget, page_size;
static struct counts tally; /* of the modes that do not use the library's cache */

/* io_uring's limit covers all of a user's processes, and the kernel unpins a dead one's late. */
static bool worth_retrying(int error, int *attempts)
{
	return error == -ENOMEM && ++*attempts < 300 &&
	       !nanosleep(&(struct timespec){ .tv_nsec = 10000000 }, NULL);
}

static struct region pages_of(const struct piece *piece)
{
	size_t before = (uintptr_t)piece->data & (page_size - 1);

	return (struct region){
		.start = piece->data - before,
		.length = (before + piece->length + page_size - 1) & ~(page_size - 1),
	};
}

static void *register_pages(struct region pages)
{
	int error, attempts = 0;

	do
		error = registrar->reg(registrar->context, pages.start, pages.length, ACCESS,
				       &pages.key);
	while (worth_retrying(error, &attempts));
	job_require(error);
	tally.misses++;
	return pages.key;
}

static void add_tally(struct counts *counts)
{
	counts->hits += tally.hits;
	counts->misses += tally.misses;
	tally = (struct counts){ 0 };
}

/* ---- No cache: a registration for every use ---- */

static void uncached_get(struct piece *piece)
{
	piece->key = register_pages(pages_of(piece));
}

static void uncached_put(const struct piece *piece)
{
	registrar->dereg(registrar->context, piece->key);
}

const struct mode uncached_mode = { "no cache", uncached_get, uncached_put, add_tally };

/* ---- This library's cache ---- */

static struct omh_cache *cache;
static struct omh_ref *ref;

static void cached_get(struct piece *piece)
{
	static const struct omh_get_attr uncached = { sizeof(uncached), OMH_GET_UNCACHED, NULL };
	int error, attempts = 0;

	do
		error = piece->one_off
				? omh_cache_get_with(cache, piece->data, piece->length, ACCESS,
						     &uncached, &ref)
				: omh_cache_get(cache, piece->data, piece->length, ACCESS, &ref);
	while (worth_retrying(error, &attempts));
	job_require(error);
	piece->key = omh_ref_key(ref);
}

static void cached_put(const struct piece *piece)
{
	(void)piece;
	omh_cache_put(cache, ref);
}

static void cached_reset(struct counts *counts)
{
	static struct omh_cache_stats before;
	struct omh_cache_stats now = { .size = sizeof(now) };

	job_require(omh_cache_flush(cache));
	job_require(omh_cache_read_stats(cache, &now));
	counts->hits += now.hits - before.hits;
	counts->misses += now.misses - before.misses;
	counts->invalidations += now.invalidations - before.invalidations;
	before = now;
}

const struct mode cached_mode = { "this cache", cached_get, cached_put, cached_reset };

/* ---- A cache that is deaf to releases. It corrupts data: never copy it. ---- */

static struct region deaf_regions[DEAF_REGIONS]; /* the most recently used first */
static size_t deaf_count, deaf_bytes;

static void deaf_evict(void)
{
	const struct region *oldest = &deaf_regions[--deaf_count];

	deaf_bytes -= oldest->length;
	registrar->dereg(registrar->context, oldest->key);
}

static bool covers(const struct region *outer, const struct region *inner)
{
	return (uintptr_t)outer->start <= (uintptr_t)inner->start &&
	       (uintptr_t)outer->start + outer->length >= (uintptr_t)inner->start + inner->length;
}

static void deaf_get(struct piece *piece)
{
	struct region region = pages_of(piece);
	size_t found = 0;

	if (piece->one_off) {
		uncached_get(piece);
		return;
	}
	while (found < deaf_count && !covers(&deaf_regions[found], &region))
		found++;
	if (found < deaf_count) {
		region = deaf_regions[found];
		tally.hits++;
	} else {
		while (deaf_count &&
		       (deaf_count == DEAF_REGIONS || deaf_bytes + region.length > budget))
			deaf_evict();
		region.key = register_pages(region);
		deaf_bytes += region.length;
		found = deaf_count++;
	}
	memmove(deaf_regions + 1, deaf_regions, found * sizeof(region));
	deaf_regions[0] = region;
	piece->key = region.key;
}

static void deaf_put(const struct piece *piece)
{
	if (piece->one_off)
		uncached_put(piece);
}

static void deaf_reset(struct counts *counts)
{
	while (deaf_count)
		deaf_evict();
	add_tally(counts);
}

const struct mode deaf_mode = { "deaf cache", deaf_get, deaf_put, deaf_reset };

/* ---- By hand: a key kept for each buffer, whose first use must be its longest ---- */

static void *hand_keys[64];

static void by_hand_get(struct piece *piece)
{
	void **key = &hand_keys[power_of(piece->length)];

	if (*key)
		tally.hits++;
	else
		*key = register_pages(pages_of(piece));
	piece->key = *key;
}

static void by_hand_put(const struct piece *piece)
{
	(void)piece;
}

static void by_hand_reset(struct counts *counts)
{
	for (size_t i = 0; i < sizeof(hand_keys) / sizeof(*hand_keys); i++) {
		if (hand_keys[i])
			registrar->dereg(registrar->context, hand_keys[i]);
		hand_keys[i] = NULL;
	}
	add_tally(counts);
}

const struct mode by_hand_mode = { "by hand", by_hand_get, by_hand_put, by_hand_reset };

void modes_open(const struct omh_registrar *chosen, size_t bytes)
{
	struct omh_cache_attr attr = { .size = sizeof(attr),
				       .registrar = chosen,
				       .max_bytes = bytes };

	registrar = chosen;
	budget = bytes;
	page_size = (size_t)sysconf(_SC_PAGESIZE);
	job_require(omh_cache_create(&attr, &cache));
}

void modes_close(void)
{
	job_require(omh_cache_destroy(cache));
}
