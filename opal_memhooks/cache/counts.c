/*
 * Threads' records, and the slow ways to take, give back and sum references. Any thread, no lock.
 *
 * Every unmarked atomic here is sequentially consistent, against invalidation: a thread counts and
 * then reads the state, and the reclaimer invalidates and then reads the counts.
 */
#include "cache/counts.h"

#include "base/os.h"
#include "regions/mark.h"

/* Threads past this many at once use the regions' shared counts. */
#define THREAD_RECORDS 4096
#define PAGES_MIN 8

/* It outlives its thread, with whatever references are out, and goes to the next one. */
struct thread_record {
	_Atomic bool taken;
	_Atomic(struct omh_hot_part *) hot;
};

/* Of every thread that has no record. It is always full, so hits and puts need not ask. */
static struct omh_ref no_ref;
static struct omh_hot_part no_hot_part = { .fast_ref = &no_ref };
OMH_TLS struct omh_hot_part *omh_this_thread = &no_hot_part;

static struct thread_record records[THREAD_RECORDS];
_Atomic unsigned omh_thread_records;
static _Atomic uint64_t shared_hits[OMH_SETS];
static pthread_key_t exit_key;
static bool has_exit_key;

static void detach(void *record)
{
	/* A later destructor may still hit, and must not write a record that has a new owner. */
	omh_this_thread = &no_hot_part;
	atomic_store(&((struct thread_record *)record)->taken, false);
}

void omh_thread_records_open(void)
{
	has_exit_key = !omh_os_key_create(&exit_key, detach);
}

void omh_thread_records_forked(void)
{
	for (unsigned id = atomic_load(&omh_thread_records); id--;) {
		struct omh_hot_part *const hot = atomic_load(&records[id].hot);

		atomic_store(&records[id].taken, hot == omh_this_thread);
		/* Inherited references count for nothing. */
		if (hot && atomic_load(&hot->fast_ref))
			atomic_store(&hot->fast_ref, NULL);
	}
}

bool omh_thread_attach(void)
{
	unsigned id = 0, used = atomic_load(&omh_thread_records);
	struct omh_hot_part *hot;

	if (!has_exit_key)
		return false;
	while (atomic_load(&records[id].taken) || atomic_exchange(&records[id].taken, true))
		if (++id == THREAD_RECORDS)
			return false;
	while (used <= id && !atomic_compare_exchange_weak(&omh_thread_records, &used, id + 1))
		;
	hot = atomic_load(&records[id].hot);
	if (!hot)
		hot = omh_arena_take(sizeof(*hot));
	atomic_store(&records[id].hot, hot);
	if (!hot || pthread_setspecific(exit_key, &records[id])) {
		detach(&records[id]);
		return false;
	}
	hot->id = id;
	hot->bit = (uint64_t)1 << id % OMH_STATE_THREADS;
	hot->needs = OMH_STATE_LIVE | OMH_STATE_REFERENCED | hot->bit;
	omh_this_thread = hot;
	return true;
}

static inline bool has_record(void)
{
	return omh_this_thread->needs || omh_thread_attach();
}

/* An outgrown list of pages stays mapped, and right for those that it has. */
static bool lengthen(struct omh_hot_part *hot, size_t page)
{
	const size_t old_count = atomic_load(&hot->page_count);
	const omh_count_page *const old = atomic_load(&hot->pages);
	size_t count = PAGES_MIN;
	omh_count_page *pages;

	while (count <= page)
		count *= 2;
	pages = omh_arena_take(count * sizeof(*pages));
	if (!pages)
		return false;
	for (size_t i = 0; i < old_count; i++)
		atomic_store_explicit(&pages[i], atomic_load(&old[i]), memory_order_relaxed);
	atomic_store(&hot->pages, pages);
	atomic_store(&hot->page_count, count);
	return true;
}

/* For a thread with a record. NULL when there is no memory. */
static _Atomic uint32_t *make_count(const struct omh_ref *ref)
{
	struct omh_hot_part *const hot = omh_this_thread;
	const size_t page = ref->id / OMH_COUNTS_PER_PAGE;
	const bool is_first = !atomic_load(&hot->page_count);

	if (!omh_count_of(hot, ref) &&
	    (page < atomic_load(&hot->page_count) || lengthen(hot, page))) {
		_Atomic uint32_t *const counts =
			omh_arena_take(OMH_COUNTS_PER_PAGE * sizeof(*counts));

		atomic_store(&atomic_load(&hot->pages)[page], counts);
		atomic_store(&hot->only_page, is_first && !page ? counts : NULL);
	}
	return omh_count_of(hot, ref);
}

/* Only a live region's bits change, so a reclaimer knows every user of an invalid one. */
static inline bool set_bits(struct omh_ref *ref, uint64_t bits)
{
	uint64_t state = atomic_load(&ref->state);

	while (state & OMH_STATE_LIVE)
		if (!(~state & bits) ||
		    atomic_compare_exchange_weak(&ref->state, &state, state | bits))
			return true;
	return false;
}

bool omh_join(struct omh_ref *ref)
{
	omh_pause(OMH_PAUSE_BEFORE_JOIN);
	return set_bits(ref, omh_this_thread->needs | OMH_STATE_REFERENCED);
}

void omh_hold_undone(struct omh_ref *ref)
{
	struct omh_region *const region = omh_region_of(ref);
	struct omh_region *other = NULL;
	struct omh_region_set *set;

	/* A full fence after the count was taken back. */
	if (atomic_fetch_or(&ref->state, 0) & OMH_STATE_LIVE || !(set = omh_set_of(region)))
		return;
	if (!atomic_compare_exchange_strong(&set->recheck, &other, region))
		atomic_store(&set->recheck, OMH_EVERY_REGION);
	omh_set_wake(set);
}

void omh_uncount(struct omh_ref *ref)
{
	struct omh_hot_part *const hot = omh_this_thread;

	if (omh_fast_ref(hot) == ref)
		omh_store_fast_ref(hot, NULL);
	else
		omh_add_to_count(omh_count_of(hot, ref), -1);
	if (!omh_is_live(ref))
		omh_hold_undone(ref);
}

/* A reference that is kept for long, or put by another thread, must not keep the fast slot. */
static bool free_fast_ref(struct omh_hot_part *hot)
{
	struct omh_ref *const ref = omh_fast_ref(hot);
	_Atomic uint32_t *const count = ref ? make_count(ref) : NULL;

	if (!count)
		return !ref;
	/* tally_thread() reads in the other order, so it sees the reference at least once. */
	omh_add_to_count(count, 1);
	omh_store_fast_ref(hot, NULL);
	if (!omh_is_live(ref))
		omh_hold_undone(ref);
	return true;
}

bool omh_hold(struct omh_ref *ref, bool fenced)
{
	_Atomic uint32_t *count = NULL;

	if (!omh_is_live(ref))
		return false;
	omh_pause(OMH_PAUSE_BEFORE_COUNT);
	if (has_record()) {
		if (!fenced && free_fast_ref(omh_this_thread)) {
			omh_store_fast_ref(omh_this_thread, ref);
			if (omh_join(ref))
				return true;
			omh_uncount(ref);
			return false;
		}
		count = make_count(ref);
	}
	if (!count)
		count = &omh_region_of(ref)->shared_count;
	atomic_fetch_add(count, 1);
	if (omh_join(ref))
		return true;
	atomic_fetch_sub(count, 1);
	omh_hold_undone(ref);
	return false;
}

bool omh_drop(struct omh_ref *ref)
{
	struct omh_region *const region = omh_region_of(ref);
	_Atomic uint32_t *count = NULL;

	if (omh_fast_ref(omh_this_thread) == ref) {
		atomic_store(&omh_this_thread->fast_ref, NULL);
		return omh_is_live(ref);
	}
	/* A miss's reference is in the shared count. For others, a thread that only puts joins. */
	if ((int32_t)atomic_load(&region->shared_count) <= 0 && has_record() &&
	    set_bits(ref, omh_this_thread->bit))
		count = make_count(ref);
	atomic_fetch_sub(count ? count : &region->shared_count, 1);
	return omh_is_live(ref);
}

struct tally {
	uint32_t sum, any;
};

static inline uint32_t read_count(const struct omh_hot_part *hot, const struct omh_ref *ref)
{
	const _Atomic uint32_t *const count = omh_count_of(hot, ref);

	return count ? atomic_load(count) : 0;
}

static inline void tally_thread(struct tally *tally, const struct omh_hot_part *hot,
				const struct omh_ref *ref)
{
	uint32_t fast, count;

	/* In this order: pairs with free_fast_ref(). */
	fast = atomic_load(&hot->fast_ref) == ref;
	omh_pause(OMH_PAUSE_IN_TALLY);
	count = read_count(hot, ref);
	tally->sum += fast + count;
	tally->any |= fast | count;
}

static OMH_OUTLINE struct tally tally_all(const struct omh_region *region)
{
	const struct omh_ref *const ref = omh_ref_of(region);
	const uint32_t shared = atomic_load(&region->shared_count);
	struct tally tally = { shared, shared };

	for (uint64_t bits = atomic_load(&ref->state) & OMH_STATE_USERS; bits; bits &= bits - 1)
		for (unsigned id = (unsigned)__builtin_ctzll(bits);
		     id < atomic_load(&omh_thread_records); id += OMH_STATE_THREADS) {
			const struct omh_hot_part *const hot = atomic_load(&records[id].hot);

			if (hot)
				tally_thread(&tally, hot, ref);
		}
	return tally;
}

bool omh_is_idle(const struct omh_region *region)
{
	return omh_is_unused(region) || !tally_all(region).sum;
}

void omh_forget_users(struct omh_region *region)
{
	if (!tally_all(region).any)
		atomic_store_explicit(&omh_ref_of(region)->state, 0, memory_order_relaxed);
}

void omh_count_hit(const struct omh_region_set *set)
{
	if (omh_this_thread->needs)
		omh_count_own_hit(omh_this_thread, set->id);
	else
		atomic_fetch_add_explicit(&shared_hits[set->id], 1, memory_order_relaxed);
}

uint64_t omh_sum_hits(const struct omh_region_set *set)
{
	uint64_t sum = atomic_load(&shared_hits[set->id]);

	for (unsigned id = atomic_load(&omh_thread_records); id--;) {
		const struct omh_hot_part *const hot = atomic_load(&records[id].hot);

		if (hot)
			sum += atomic_load_explicit(&hot->hits[set->id], memory_order_relaxed);
	}
	return sum;
}
