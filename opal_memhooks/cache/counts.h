/*
 * References. Each thread counts its own gets and puts of a region, so a hit writes nothing that
 * another thread writes; the references that are out are the sum over the region's users.
 */
#ifndef OMH_COUNTS_H
#define OMH_COUNTS_H

#include "regions/set.h"

/* Written by its thread alone. */
struct omh_hot_part {
	/* Stands for one more in that region's count. Its address is known before the region's is,
	 * so a processor that will not load past an unresolved store can still overlap hits. */
	_Atomic(struct omh_ref *) fast_ref;
	_Atomic uint64_t hits[OMH_SETS];
};

struct omh_thread {
	uint64_t
		bit; /* in states; 0 until it first joins, and shared past OMH_STATE_THREADS threads
		      */
	struct omh_hot_part *hot;
	_Atomic uint32_t *counts; /* by region id, modulo 2^32 */
	size_t capacity;
	unsigned id;
};
extern OMH_TLS struct omh_thread omh_this_thread;

static inline bool omh_has_joined(const struct omh_ref *ref)
{
	/* Pairs with the change to live in omh_set_commit(). */
	return atomic_load_explicit(&ref->state, memory_order_acquire) & omh_this_thread.bit;
}

static inline struct omh_ref *omh_fast_ref(void)
{
	return atomic_load_explicit(&omh_this_thread.hot->fast_ref, memory_order_relaxed);
}

/*
 * These change this thread's count, and the caller then reads the state. No fence orders the two:
 * whoever invalidates the region calls omh_os_barrier() before it trusts the count. Both pair with
 * omh_is_idle().
 */
static inline void omh_store_fast_ref(struct omh_ref *ref)
{
	atomic_store_explicit(&omh_this_thread.hot->fast_ref, ref, memory_order_release);
	atomic_signal_fence(memory_order_seq_cst);
}

static inline void omh_add_to_count(const struct omh_ref *ref, int32_t change)
{
	_Atomic uint32_t *count = &omh_this_thread.counts[ref->id];

	atomic_store_explicit(count,
			      atomic_load_explicit(count, memory_order_relaxed) + (uint32_t)change,
			      memory_order_release);
	atomic_signal_fence(memory_order_seq_cst);
}

static inline void omh_count_own_hit(const struct omh_region_set *set)
{
	_Atomic uint64_t *hits = &omh_this_thread.hot->hits[set->id];

	atomic_store_explicit(hits, atomic_load_explicit(hits, memory_order_relaxed) + 1,
			      memory_order_relaxed);
}

/* Fenced, for any thread. hold fails unless the region is live; drop says whether it still is. */
bool omh_hold(struct omh_region *region);
bool omh_drop(struct omh_region *region);
/* After taking back a count that a failed hit made. */
void omh_hold_undone(struct omh_region *region);

/* Exact once the region is invalid and the barrier is made; until then a guess. */
bool omh_is_idle(const struct omh_region *region);
/* Whether no other thread can have an unfenced count on this invalid region. */
bool omh_is_private(const struct omh_region *region);
/* Of an idle, invalid region: forgets its users, if none of their counts is needed to make the
 * zero.
 */
void omh_forget_users(struct omh_region *region);

/* Hits since the process began, of every set that has had this id. */
void omh_count_hit(const struct omh_region_set *set);
uint64_t omh_sum_hits(const struct omh_region_set *set);

/* Once, before any hit. */
void omh_thread_records_open(void);
void omh_thread_records_forked(void);

#endif
