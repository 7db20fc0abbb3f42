#include "cache/counts.h"

/* Threads past this many at once use the regions' shared counts. */
#define HOLDERS 4096
#define CAPACITY_MIN 256

struct counts {
	size_t capacity;
	_Atomic uint32_t of[];
};

/* It outlives its thread, with whatever references are out, and goes to the next one. */
struct holder {
	_Atomic bool taken;
	_Atomic(struct counts *) counts;
	_Atomic(struct omh_lane *) lane;
};

static struct omh_lane no_lane; /* never written; saves a put from checking */
OMH_TLS struct omh_self omh_self = { .lane = &no_lane };

/* Every unmarked atomic here is sequentially consistent, against the shutting of the gate: a
 * thread counts and then reads the gate, and the reclaimer reads the counts after it is shut. */
static struct holder holders[HOLDERS];
static _Atomic unsigned holders_used;
static _Atomic uint64_t shared_hits[OMH_TRACKERS];
static pthread_key_t exit_key;
static bool has_exit_key;

static void detach(void *holder)
{
	omh_self = (struct omh_self){ .lane = &no_lane };
	atomic_store(&((struct holder *)holder)->taken, false);
}

void omh_holders_open(void)
{
	has_exit_key = !pthread_key_create(&exit_key, detach);
}

void omh_holders_forked(void)
{
	for (unsigned id = atomic_load(&holders_used); id--;) {
		struct omh_lane *lane = atomic_load(&holders[id].lane);

		atomic_store(&holders[id].taken, omh_self.bit && id == omh_self.id);
		/* So that the put of an inherited reference finds out that it is one. */
		if (lane && atomic_load(&lane->hand))
			atomic_store(&lane->hand, NULL);
	}
}

static bool attach(void)
{
	unsigned id = 0, used = atomic_load(&holders_used);
	struct omh_lane *lane;

	if (!has_exit_key)
		return false;
	while (atomic_load(&holders[id].taken) || atomic_exchange(&holders[id].taken, true))
		if (++id == HOLDERS)
			return false;
	while (used <= id && !atomic_compare_exchange_weak(&holders_used, &used, id + 1))
		;
	lane = atomic_load(&holders[id].lane);
	if (!lane)
		lane = omh_arena_take(sizeof(*lane));
	atomic_store(&holders[id].lane, lane);
	if (!lane || pthread_setspecific(exit_key, &holders[id])) {
		detach(&holders[id]);
		return false;
	}
	omh_self = (struct omh_self){ .bit = (uint64_t)1 << id % OMH_GATE_THREADS,
				      .lane = lane,
				      .id = id };
	return true;
}

/* Outgrown counts stay mapped. A reclaimer that reads them can only see too many references. */
static bool make_room_for(uint32_t id)
{
	struct counts *old, *counts;
	size_t capacity = CAPACITY_MIN;

	if (id < omh_self.capacity)
		return true;
	if (!omh_self.bit && !attach())
		return false;
	counts = old = atomic_load(&holders[omh_self.id].counts);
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
		atomic_store(&holders[omh_self.id].counts, counts);
	}
	omh_self.counts = counts->of;
	omh_self.capacity = counts->capacity;
	return true;
}

/* The caller holds a reference, so the region cannot be recycled between the two writes. */
static bool join(struct omh_region *region)
{
	uint64_t gate;

	if (!make_room_for(region->ref->id))
		return false;
	if (!(atomic_load(&region->users) & omh_self.bit))
		atomic_fetch_or(&region->users, omh_self.bit);
	gate = atomic_load(&region->ref->gate);
	while (gate &&
	       !atomic_compare_exchange_weak(&region->ref->gate, &gate, gate | omh_self.bit))
		;
	return gate;
}

static bool counts_itself(const struct omh_region *region)
{
	return region->ref->id < omh_self.capacity && omh_has_joined(region->ref);
}

void omh_hold_undone(struct omh_region *region)
{
	struct omh_region *other = NULL;
	struct omh_tracker *tracker;

	/* A full fence after the count was taken back. */
	if (atomic_fetch_or(&region->ref->gate, 0) & OMH_GATE_LIVE)
		return;
	tracker = atomic_load(&region->tracker);
	if (tracker && !atomic_compare_exchange_strong(&tracker->recheck, &other, region))
		atomic_store(&tracker->recheck, OMH_EVERY_REGION);
}

/* A reference that is kept for long, or put by another thread, must not occupy the hand for good.
 */
static void empty_hand(void)
{
	struct omh_region *region = omh_hand() ? omh_region_of(omh_hand()) : NULL;

	if (!region || !make_room_for(region->ref->id))
		return;
	/* omh_is_idle() reads in the other order, so it sees the reference at least once. */
	atomic_fetch_add(&omh_self.counts[region->ref->id], 1);
	atomic_store(&omh_self.lane->hand, NULL);
	if (!omh_is_live(region->ref))
		omh_hold_undone(region);
}

bool omh_hold(struct omh_region *region)
{
	if (counts_itself(region)) {
		atomic_fetch_add(&omh_self.counts[region->ref->id], 1);
		if (atomic_load(&region->ref->gate) & omh_self.bit)
			return true;
		atomic_fetch_sub(&omh_self.counts[region->ref->id], 1);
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
		/* In this order, as in empty_hand(). */
		atomic_fetch_add(&omh_self.counts[region->ref->id], 1);
		atomic_fetch_sub(&region->shared_count, 1);
		empty_hand();
	}
	return true;
}

bool omh_drop(struct omh_region *region)
{
	/* A thread that only puts joins too, but not for the put that follows a miss. */
	if (counts_itself(region) ||
	    ((atomic_load(&region->ref->gate) & ~OMH_GATE_LIVE) && join(region)))
		atomic_fetch_sub(&omh_self.counts[region->ref->id], 1);
	else
		atomic_fetch_sub(&region->shared_count, 1);
	return omh_is_live(region->ref);
}

struct tally {
	uint32_t sum, any;
};

static inline void tally_holder(struct tally *tally, const struct holder *holder,
				const struct omh_region *region)
{
	const struct omh_lane *lane = atomic_load(&holder->lane);
	const uint32_t in_hand = lane && atomic_load(&lane->hand) == region->ref;
	const struct counts *counts = atomic_load(&holder->counts);
	const uint32_t count = counts && region->ref->id < counts->capacity
				       ? atomic_load(&counts->of[region->ref->id])
				       : 0;

	tally->sum += in_hand + count;
	tally->any |= in_hand | count;
}

static inline struct tally tally_users(const struct omh_region *region)
{
	struct tally tally = { 0, 0 };

	for (uint64_t bits = atomic_load(&region->users); bits; bits &= bits - 1)
		for (unsigned id = (unsigned)__builtin_ctzll(bits); id < atomic_load(&holders_used);
		     id += OMH_GATE_THREADS)
			tally_holder(&tally, &holders[id], region);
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

	return !users ||
	       (users == omh_self.bit &&
		omh_self.id % OMH_GATE_THREADS + OMH_GATE_THREADS >= atomic_load(&holders_used));
}

void omh_forget_users(struct omh_region *region)
{
	if (!atomic_load(&region->shared_count) && !tally_users(region).any)
		atomic_store_explicit(&region->users, 0, memory_order_relaxed);
}

void omh_count_hit(const struct omh_tracker *tracker)
{
	if (omh_self.bit)
		omh_count_own_hit(tracker);
	else
		atomic_fetch_add_explicit(&shared_hits[tracker->id], 1, memory_order_relaxed);
}

uint64_t omh_sum_hits(const struct omh_tracker *tracker)
{
	uint64_t sum = atomic_load(&shared_hits[tracker->id]);

	for (unsigned id = atomic_load(&holders_used); id--;) {
		const struct omh_lane *lane = atomic_load(&holders[id].lane);

		if (lane)
			sum += atomic_load_explicit(&lane->hits[tracker->id], memory_order_relaxed);
	}
	return sum;
}
