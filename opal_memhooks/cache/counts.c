#include "cache/counts.h"

/* Threads past this many at once use the regions' shared counts. */
#define THREAD_RECORDS 4096
#define CAPACITY_MIN 256

struct counts {
	size_t capacity;
	_Atomic uint32_t of[];
};

/* It outlives its thread, with whatever references are out, and goes to the next one. */
struct thread_record {
	_Atomic bool taken;
	_Atomic(struct counts *) counts;
	_Atomic(struct omh_hot_part *) hot;
};

static struct omh_hot_part no_hot_part; /* never written; saves a put from checking */
OMH_TLS struct omh_thread omh_this_thread = { .hot = &no_hot_part };

/* Every unmarked atomic here is sequentially consistent, against invalidation: a
 * thread counts and then reads the state, and the reclaimer reads the counts once it is invalid. */
static struct thread_record records[THREAD_RECORDS];
static _Atomic unsigned records_used;
static _Atomic uint64_t shared_hits[OMH_SETS];
static pthread_key_t exit_key;
static bool has_exit_key;

static void detach(void *record)
{
	omh_this_thread = (struct omh_thread){ .hot = &no_hot_part };
	atomic_store(&((struct thread_record *)record)->taken, false);
}

void omh_thread_records_open(void)
{
	has_exit_key = !pthread_key_create(&exit_key, detach);
}

void omh_thread_records_forked(void)
{
	for (unsigned id = atomic_load(&records_used); id--;) {
		struct omh_hot_part *hot = atomic_load(&records[id].hot);

		atomic_store(&records[id].taken, omh_this_thread.bit && id == omh_this_thread.id);
		/* So that the put of an inherited reference finds out that it is one. */
		if (hot && atomic_load(&hot->fast_ref))
			atomic_store(&hot->fast_ref, NULL);
	}
}

static bool attach(void)
{
	unsigned id = 0, used = atomic_load(&records_used);
	struct omh_hot_part *hot;

	if (!has_exit_key)
		return false;
	while (atomic_load(&records[id].taken) || atomic_exchange(&records[id].taken, true))
		if (++id == THREAD_RECORDS)
			return false;
	while (used <= id && !atomic_compare_exchange_weak(&records_used, &used, id + 1))
		;
	hot = atomic_load(&records[id].hot);
	if (!hot)
		hot = omh_arena_take(sizeof(*hot));
	atomic_store(&records[id].hot, hot);
	if (!hot || pthread_setspecific(exit_key, &records[id])) {
		detach(&records[id]);
		return false;
	}
	omh_this_thread = (struct omh_thread){ .bit = (uint64_t)1 << id % OMH_STATE_THREADS,
					       .hot = hot,
					       .id = id };
	return true;
}

/* Outgrown counts stay mapped. A reclaimer that reads them can only see too many references. */
static bool make_room_for(uint32_t id)
{
	struct counts *old, *counts;
	size_t capacity = CAPACITY_MIN;

	if (id < omh_this_thread.capacity)
		return true;
	if (!omh_this_thread.bit && !attach())
		return false;
	counts = old = atomic_load(&records[omh_this_thread.id].counts);
	if (!old || old->capacity <= id) {
		while (capacity <= id)
			capacity *= 2;
		counts = omh_arena_take(sizeof(*counts) + capacity * sizeof(counts->of[0]));
		if (!counts)
			return false;
		counts->capacity = capacity;
		for (size_t i = 0; old && i < old->capacity; i++) {
			const uint32_t count =
				atomic_load_explicit(&old->of[i], memory_order_relaxed);

			if (count)
				atomic_store_explicit(&counts->of[i], count, memory_order_relaxed);
		}
		atomic_store(&records[omh_this_thread.id].counts, counts);
	}
	omh_this_thread.counts = counts->of;
	omh_this_thread.capacity = counts->capacity;
	return true;
}

/* The caller holds a reference, so the region cannot be recycled between the two writes. */
static bool join(struct omh_region *region)
{
	uint64_t state;

	if (!make_room_for(region->ref->id))
		return false;
	if (!(atomic_load(&region->users) & omh_this_thread.bit))
		atomic_fetch_or(&region->users, omh_this_thread.bit);
	state = atomic_load(&region->ref->state);
	while (state && !atomic_compare_exchange_weak(&region->ref->state, &state,
						      state | omh_this_thread.bit))
		;
	return state;
}

static bool counts_itself(const struct omh_region *region)
{
	return region->ref->id < omh_this_thread.capacity && omh_has_joined(region->ref);
}

void omh_hold_undone(struct omh_region *region)
{
	struct omh_region *other = NULL;
	struct omh_region_set *set;

	/* A full fence after the count was taken back. */
	if (atomic_fetch_or(&region->ref->state, 0) & OMH_STATE_LIVE)
		return;
	set = atomic_load(&region->set);
	if (set && !atomic_compare_exchange_strong(&set->recheck, &other, region))
		atomic_store(&set->recheck, OMH_EVERY_REGION);
}

/* A reference that is kept for long, or put by another thread, must not occupy the fast reference
 * for good.
 */
static void empty_fast_ref(void)
{
	struct omh_region *region = omh_fast_ref() ? omh_region_of(omh_fast_ref()) : NULL;

	if (!region || !make_room_for(region->ref->id))
		return;
	/* omh_is_idle() reads in the other order, so it sees the reference at least once. */
	atomic_fetch_add(&omh_this_thread.counts[region->ref->id], 1);
	atomic_store(&omh_this_thread.hot->fast_ref, NULL);
	if (!omh_is_live(region->ref))
		omh_hold_undone(region);
}

bool omh_hold(struct omh_region *region)
{
	if (counts_itself(region)) {
		atomic_fetch_add(&omh_this_thread.counts[region->ref->id], 1);
		if (atomic_load(&region->ref->state) & omh_this_thread.bit)
			return true;
		atomic_fetch_sub(&omh_this_thread.counts[region->ref->id], 1);
		omh_hold_undone(region);
	}
	if (!omh_is_live(region->ref))
		return false;
	atomic_fetch_add(&region->shared_count, 1);
	if (!omh_is_live(region->ref)) {
		atomic_fetch_sub(&region->shared_count, 1);
		omh_hold_undone(region);
		return false;
	}
	if (join(region)) {
		/* In this order, as in empty_fast_ref(). */
		atomic_fetch_add(&omh_this_thread.counts[region->ref->id], 1);
		atomic_fetch_sub(&region->shared_count, 1);
		empty_fast_ref();
	}
	return true;
}

bool omh_drop(struct omh_region *region)
{
	/* A thread that only puts joins too, but not for the put that follows a miss. */
	if (counts_itself(region) ||
	    ((atomic_load(&region->ref->state) & ~OMH_STATE_LIVE) && join(region)))
		atomic_fetch_sub(&omh_this_thread.counts[region->ref->id], 1);
	else
		atomic_fetch_sub(&region->shared_count, 1);
	return omh_is_live(region->ref);
}

struct tally {
	uint32_t sum, any;
};

static inline void tally_thread(struct tally *tally, const struct thread_record *record,
				const struct omh_region *region)
{
	const struct omh_hot_part *hot = atomic_load(&record->hot);
	const uint32_t is_fast_ref = hot && atomic_load(&hot->fast_ref) == region->ref;
	const struct counts *counts = atomic_load(&record->counts);
	const uint32_t count = counts && region->ref->id < counts->capacity
				       ? atomic_load(&counts->of[region->ref->id])
				       : 0;

	tally->sum += is_fast_ref + count;
	tally->any |= is_fast_ref | count;
}

static inline struct tally tally_users(const struct omh_region *region)
{
	struct tally tally = { 0, 0 };

	for (uint64_t bits = atomic_load(&region->users); bits; bits &= bits - 1)
		for (unsigned id = (unsigned)__builtin_ctzll(bits); id < atomic_load(&records_used);
		     id += OMH_STATE_THREADS)
			tally_thread(&tally, &records[id], region);
	return tally;
}

bool omh_is_idle(const struct omh_region *region)
{
	const uint32_t shared = atomic_load(&region->shared_count);

	return shared + tally_users(region).sum == 0;
}

bool omh_is_private(const struct omh_region *region)
{
	const uint64_t users = atomic_load(&region->users);

	return !users || (users == omh_this_thread.bit &&
			  omh_this_thread.id % OMH_STATE_THREADS + OMH_STATE_THREADS >=
				  atomic_load(&records_used));
}

void omh_forget_users(struct omh_region *region)
{
	if (!atomic_load(&region->shared_count) && !tally_users(region).any)
		atomic_store_explicit(&region->users, 0, memory_order_relaxed);
}

void omh_count_hit(const struct omh_region_set *set)
{
	if (omh_this_thread.bit)
		omh_count_own_hit(set);
	else
		atomic_fetch_add_explicit(&shared_hits[set->id], 1, memory_order_relaxed);
}

uint64_t omh_sum_hits(const struct omh_region_set *set)
{
	uint64_t sum = atomic_load(&shared_hits[set->id]);

	for (unsigned id = atomic_load(&records_used); id--;) {
		const struct omh_hot_part *hot = atomic_load(&records[id].hot);

		if (hot)
			sum += atomic_load_explicit(&hot->hits[set->id], memory_order_relaxed);
	}
	return sum;
}
