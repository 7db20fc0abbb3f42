/*
 * Pages that a runtime may have pinned: those of large buffers, merged as a registration cache
 * merges them, and those of verbs keys. A release through libc comes as an event, with its stack.
 * One outside libc shows only as a watch that has gone stale with no such event.
 */
#include "pinned.h"

#include <errno.h>
#include <stdatomic.h>

#include "findings.h"
#include "opal_memhooks.h"
#include "route.h"

#define RANGES 4096
#define ORPHANS_AT_ONCE 16

enum state {
	VACANT,
	INTACT,
	SPOILED, /* pages have gone, and whoever pinned them may not know */
	DROPPED, /* vacant once its watch is removed, which a hook cannot do */
};

/* The scans read only this much of a range. */
static struct range {
	uintptr_t start, end;
	enum state state;
	const void *owner; /* of a key; NULL for a buffer */
} ranges[RANGES];
static struct detail {
	uintptr_t serial; /* names it to its watch, whose news may come after the slot is reused */
	struct omh_watch *watch;
	bool is_refused; /* it has no watch, and will get none */
	struct key key;
	struct release release;		/* the latest */
	uintptr_t lost_start, lost_end; /* around all of them */
} details[RANGES];
static size_t used;
static _Atomic size_t spoiled_keys;
static struct omh_watcher *watcher;

int pinned_start(void)
{
	return omh_watcher_create(&watcher);
}

static struct detail *detail_of(const struct range *range)
{
	return &details[range - ranges];
}

static bool overlaps(const struct range *range, uintptr_t start, uintptr_t end)
{
	return range->start < end && start < range->end &&
	       (range->state == INTACT || range->state == SPOILED);
}

static void set_state(struct range *range, enum state state)
{
	if (range->owner)
		spoiled_keys += (size_t)((state == SPOILED) - (range->state == SPOILED));
	range->state = state;
}

static bool may_use_lost(const struct range *range, const struct use *use)
{
	return range->state == SPOILED && detail_of(range)->lost_start < use->end &&
	       use->start < detail_of(range)->lost_end;
}

/* ---- Releases ---- */

static void spoil(struct range *range, const struct release *release)
{
	struct detail *detail = detail_of(range);
	const bool is_first = range->state == INTACT;

	/* A cache that hears of a release drops the whole region. A key is stale regardless. */
	if (!range->owner && release->reach == CHECK_HOOKED) {
		set_state(range, DROPPED);
		return;
	}
	detail->release = *release;
	if (is_first || release->start < detail->lost_start)
		detail->lost_start = release->start;
	if (is_first || release->end > detail->lost_end)
		detail->lost_end = release->end;
	set_state(range, SPOILED);
}

void pinned_released_as(const struct release *release)
{
	if (!checker_lock())
		return;
	for (struct range *range = ranges; range < ranges + used; range++)
		if (overlaps(range, release->start, release->end))
			spoil(range, release);
	checker_unlock();
}

void pinned_released(uintptr_t start, uintptr_t end, unsigned flags)
{
	bool matters = false;

	if (!checker_lock())
		return;
	for (struct range *range = ranges; range < ranges + used; range++)
		matters |= overlaps(range, start, end);
	checker_unlock();
	if (matters) {
		struct release release = { .start = start, .end = end };

		route_describe(&release, flags);
		release.is_vague = flags & OMH_EVENT_PRECAUTION;
		if (!release.is_vague || release.reach != CHECK_HOOKED)
			pinned_released_as(&release);
	}
}

static struct release unheard(uintptr_t start, uintptr_t end)
{
	return (struct release){ .start = start,
				 .end = end,
				 .route = "a system call outside libc",
				 .reach = CHECK_KERNEL,
				 .is_vague = true };
}

/* The library refuses a watch where unseen code has released before, but still tells of releases.
 */
void pinned_released_late(uintptr_t start, uintptr_t end)
{
	const struct release release = unheard(start, end);

	if (!checker_lock())
		return;
	for (struct range *range = ranges; range < ranges + used; range++)
		if (overlaps(range, start, end) && range->state == INTACT &&
		    detail_of(range)->is_refused)
			spoil(range, &release);
	checker_unlock();
}

static void on_stale_watch(void *start, size_t length, unsigned flags, void *serial)
{
	struct range *range = &ranges[(uintptr_t)serial % RANGES];
	const struct release release = unheard((uintptr_t)start, (uintptr_t)start + length);

	if (!checker_lock())
		return;
	if (detail_of(range)->serial == (uintptr_t)serial && range->state == INTACT) {
		if (!(flags & OMH_EVENT_PRECAUTION))
			spoil(range, &release);
		else if (!range->owner)
			set_state(range, DROPPED); /* so that its next use has a watch again */
	}
	checker_unlock();
}

/* ---- Adding and removing. The library is never called under the checker's lock. ---- */

static void sweep(void)
{
	struct omh_watch *orphans[ORPHANS_AT_ONCE];
	size_t count;

	do {
		if (!checker_lock())
			return;
		count = 0;
		for (struct range *range = ranges; range < ranges + used; range++) {
			if (range->state == DROPPED && count < ORPHANS_AT_ONCE) {
				orphans[count++] = detail_of(range)->watch;
				range->state = VACANT;
			}
		}
		while (used && ranges[used - 1].state == VACANT)
			used--;
		checker_unlock();
		for (size_t i = 0; i < count; i++)
			omh_watch_remove(watcher, orphans[i]);
	} while (count == ORPHANS_AT_ONCE);
}

/* Under the lock. In a full table the buffers take turns to make room, as in a cache. */
static struct range *find_room(void)
{
	static size_t turn;

	for (struct range *range = ranges; range < ranges + used; range++)
		if (range->state == VACANT)
			return range;
	if (used < RANGES)
		return &ranges[used++];
	checker_note_gap(CHECK_GAP_FORGOTTEN);
	for (size_t i = 0; i < RANGES; i++)
		if (!ranges[++turn % RANGES].owner)
			return &ranges[turn % RANGES];
	checker_fall_short("more than 4,096 verbs keys existed at once");
	return NULL;
}

static void add(uintptr_t start, uintptr_t end, const void *owner, const struct key *key)
{
	struct omh_watch *watch = NULL, *evicted;
	struct range *range;
	uintptr_t serial;

	sweep();
	if (!watcher || !checker_lock())
		return;
	if (!(range = find_room())) {
		checker_unlock();
		return;
	}
	evicted = range->state == VACANT ? NULL : detail_of(range)->watch;
	serial = (detail_of(range)->serial / RANGES + 1) * RANGES + (size_t)(range - ranges);
	*range = (struct range){ start, end, INTACT, owner };
	*detail_of(range) = (struct detail){ .serial = serial, .key = *key };
	checker_unlock();

	omh_watch_remove(watcher, evicted);
	if (omh_watch_add(watcher, (void *)start, end - start, (void *)serial, &watch))
		checker_note_gap(CHECK_GAP_UNWATCHED);
	if (checker_lock()) {
		if (detail_of(range)->serial == serial && range->state != VACANT) {
			detail_of(range)->watch = watch;
			detail_of(range)->is_refused = !watch;
			watch = NULL;
		}
		checker_unlock();
	}
	omh_watch_remove(watcher, watch);
}

/* ---- Buffers ---- */

void pinned_use(const struct use *use)
{
	const uintptr_t start = page_down(use->start), end = page_up(use->end);
	uintptr_t low = start, high = end;
	const int saved_errno = errno;
	struct release missed;
	bool is_missed = false, is_cached = false;

	omh_watcher_deliver(watcher, on_stale_watch);
	if (!checker_lock())
		return;
	for (struct range *range = ranges; range < ranges + used; range++) {
		if (!overlaps(range, start, end) || range->owner)
			continue;
		if (may_use_lost(range, use)) {
			missed = detail_of(range)->release;
			is_missed = true;
		} else if (range->start <= start && end <= range->end) {
			is_cached = true;
			break;
		} else if (range->state == INTACT) {
			low = range->start < low ? range->start : low;
			high = range->end > high ? range->end : high;
		}
		set_state(range, DROPPED);
	}
	checker_unlock();
	if (is_missed)
		finding_add(CHECK_MISSED, use, &missed);
	if (!is_cached)
		add(low, high, NULL, &(struct key){ 0 });
	errno = saved_errno;
}

/* ---- Keys ---- */

void pinned_remove_key(const void *owner)
{
	if (!checker_lock())
		return;
	for (struct range *range = ranges; range < ranges + used; range++)
		if (range->owner == owner && range->state != VACANT)
			set_state(range, DROPPED);
	checker_unlock();
}

void pinned_add_key(const void *owner, const struct key *key, uintptr_t start, size_t length)
{
	add(page_down(start), page_up(start + length), owner, key);
}

static bool is_proof(const struct range *range, const struct use *use)
{
	const struct release *release = &detail_of(range)->release;

	if (!release->is_vague)
		return release->start < use->end && use->start < release->end;
	/* A watch says that some page went, which is proof if every page is posted. */
	return release->reach == CHECK_KERNEL && page_down(use->start) <= range->start &&
	       page_up(use->end) >= range->end;
}

void pinned_post(const void *domain, uint32_t number, struct use use)
{
	enum check_kind kind = CHECK_KINDS;
	struct release release;

	/* It costs a system call, and only a buffer of whole pages can lose any while in use. */
	if (page_down(use.end - use.start))
		omh_watcher_deliver(watcher, on_stale_watch);
	if (!atomic_load_explicit(&spoiled_keys, memory_order_relaxed) || !checker_lock())
		return;
	for (struct range *range = ranges; range < ranges + used; range++) {
		const struct detail *detail = detail_of(range);

		if (range->state != SPOILED || !range->owner || detail->key.domain != domain ||
		    detail->key.number != number)
			continue;
		use.start += detail->key.shift;
		use.end += detail->key.shift;
		release = detail->release;
		if (may_use_lost(range, &use))
			kind = is_proof(range, &use) ? CHECK_STALE_KEY : CHECK_MAYBE_STALE_KEY;
		break;
	}
	checker_unlock();
	if (kind != CHECK_KINDS)
		finding_add(kind, &use, &release);
}
