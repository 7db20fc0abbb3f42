/*
 * References. Each thread counts its own gets and puts of a region, so a hit writes nothing that
 * another thread writes; the references that are out are the sum over the region's users.
 */
#ifndef OMH_COUNTS_H
#define OMH_COUNTS_H

#include "regions/set.h"

#define OMH_COUNTS_PER_PAGE 1024

/* Counts by region id, modulo 2^32. A page exists only once the thread has needed one of it. */
typedef _Atomic(_Atomic uint32_t *) omh_count_page;

/* The part of a thread's record that its hits use. Written by that thread alone. */
struct omh_hot_part {
	/* Stands for one more in that region's count. Its address is known before the region's is,
	 * so a processor that will not load past an unresolved store can still overlap hits. */
	_Atomic(struct omh_ref *) fast_ref;
	uint64_t bit;	/* among a region's users; shared past OMH_STATE_THREADS threads */
	uint64_t needs; /* what a state must have for a hit with no shared write */
	/* A reclaimer reads the number first, and so never past the end of the pages. */
	_Atomic size_t page_count;
	_Atomic(omh_count_page *) pages;
	/* Page 0 while it is the only one, as in most processes: it is then one load nearer. With
	 * more pages, a test for the first would be mispredicted. */
	omh_count_page only_page;
	unsigned id;
	_Atomic uint64_t hits[OMH_SETS];
};

extern OMH_TLS struct omh_hot_part *omh_this_thread;
/* The most threads that have had a record at once. */
extern _Atomic unsigned omh_thread_records;

static inline bool omh_may_hit(const struct omh_hot_part *hot, const struct omh_ref *ref)
{
	/* Pairs with the change to live in omh_set_commit(). */
	return !(~atomic_load_explicit(&ref->state, memory_order_acquire) & hot->needs);
}

static inline bool omh_is_user(const struct omh_hot_part *hot, const struct omh_ref *ref)
{
	return atomic_load_explicit(&ref->state, memory_order_relaxed) & hot->bit;
}

static inline struct omh_ref *omh_fast_ref(const struct omh_hot_part *hot)
{
	return atomic_load_explicit(&hot->fast_ref, memory_order_relaxed);
}

/* NULL if that thread has no such page. The loads pair with make_count(). */
static inline _Atomic uint32_t *omh_count_of(const struct omh_hot_part *hot,
					     const struct omh_ref *ref)
{
	const uint32_t id = ref->id;
	const size_t page = id / OMH_COUNTS_PER_PAGE;
	_Atomic uint32_t *counts = atomic_load_explicit(&hot->only_page, memory_order_acquire);

	if (counts && id < OMH_COUNTS_PER_PAGE)
		return &counts[id];
	if (page >= atomic_load_explicit(&hot->page_count, memory_order_acquire))
		return NULL;
	counts =
		atomic_load_explicit(&atomic_load_explicit(&hot->pages, memory_order_acquire)[page],
				     memory_order_acquire);
	return counts ? &counts[id % OMH_COUNTS_PER_PAGE] : NULL;
}

/*
 * These change this thread's count, and the caller then reads the state. No fence orders the two:
 * whoever invalidates the region calls omh_os_barrier() before it trusts the count. Both pair with
 * omh_is_idle().
 */
static inline void omh_store_fast_ref(struct omh_hot_part *hot, struct omh_ref *ref)
{
	atomic_store_explicit(&hot->fast_ref, ref, memory_order_release);
	atomic_signal_fence(memory_order_seq_cst);
}

static inline void omh_add_to_count(_Atomic uint32_t *count, int32_t change)
{
	atomic_store_explicit(count,
			      atomic_load_explicit(count, memory_order_relaxed) + (uint32_t)change,
			      memory_order_release);
	atomic_signal_fence(memory_order_seq_cst);
}

static inline void omh_count_own_hit(struct omh_hot_part *hot, size_t set_id)
{
	_Atomic uint64_t *const hits = &hot->hits[set_id];

	atomic_store_explicit(hits, atomic_load_explicit(hits, memory_order_relaxed) + 1,
			      memory_order_relaxed);
}

/* Takes a reference, in any thread, unless the region is invalid. By then it may be another
 * region, so the caller checks its range afterwards. fenced is for a cache that has no barrier. */
bool omh_hold(struct omh_ref *ref, bool fenced);
/* After counting: becomes a user, and marks the region referenced. False if it is invalid. */
bool omh_join(struct omh_ref *ref);
/* Gives a reference back, with a fence. Says whether the region is still live. */
bool omh_drop(struct omh_ref *ref);
/* Takes back an unfenced count that led to no hit. */
void omh_uncount(struct omh_ref *ref);
/* After a count was taken back: a reclaimer may have seen it, and must look again. */
void omh_hold_undone(struct omh_ref *ref);

/* Gives this thread a record. False if there is none to have. */
bool omh_thread_attach(void);

/*
 * For a miss, under the lock: takes the first reference to a region that is still invalid. While
 * one thread alone uses the caches, it counts as in a hit, which spares the miss and its put a
 * locked instruction each. With more, that would cost whoever reclaims the region a barrier.
 */
static inline void omh_hold_new(struct omh_region *region, bool fenced)
{
	struct omh_ref *const ref = omh_ref_of(region);

	if (fenced || atomic_load(&omh_thread_records) > 1 ||
	    unlikely(!omh_this_thread->needs && !omh_thread_attach()) ||
	    omh_fast_ref(omh_this_thread)) {
		atomic_fetch_add(&region->shared_count, 1);
		return;
	}
	atomic_store_explicit(&ref->state,
			      atomic_load_explicit(&ref->state, memory_order_relaxed) |
				      omh_this_thread->bit,
			      memory_order_relaxed);
	omh_store_fast_ref(omh_this_thread, ref);
}

/* Whether no other thread can have an unfenced count on this invalid region. */
static inline bool omh_is_private(const struct omh_region *region)
{
	const uint64_t users = atomic_load(&omh_ref_of(region)->state) & OMH_STATE_USERS;
	const unsigned records = atomic_load(&omh_thread_records);

	return !users || (users == omh_this_thread->bit &&
			  (likely(records <= OMH_STATE_THREADS) ||
			   omh_this_thread->id % OMH_STATE_THREADS + OMH_STATE_THREADS >= records));
}

/* Private, and every count is zero: the usual way to be idle, which needs no sum. */
static OMH_INLINE bool omh_is_unused(const struct omh_region *region)
{
	const struct omh_ref *const ref = omh_ref_of(region);
	const _Atomic uint32_t *count;

	return omh_is_private(region) && !atomic_load(&region->shared_count) &&
	       omh_fast_ref(omh_this_thread) != ref &&
	       (!(count = omh_count_of(omh_this_thread, ref)) || !atomic_load(count));
}

/* Exact once the region is invalid and the barrier is made; until then a guess. */
bool omh_is_idle(const struct omh_region *region);
/* Of an idle, invalid region: forgets its users, unless their counts cancel each other. */
void omh_forget_users(struct omh_region *region);

/* Hits since the process began, of every set that has had this id. */
void omh_count_hit(const struct omh_region_set *set);
uint64_t omh_sum_hits(const struct omh_region_set *set);

/* Once, before any hit. */
void omh_thread_records_open(void);
void omh_thread_records_forked(void);

#endif
