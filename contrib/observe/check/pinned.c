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
#include "spans.h"

#define RANGES 4096

enum state {
	VACANT, /* its watch is removed when the place is used again, since a hook cannot do that */
	INTACT,
	SPOILED, /* pages have gone, and whoever pinned them may not know */
};

/* The groups of the tree. Any other is a key's domain, whose spans are the keys' numbers. */
enum {
	BUFFER_PAGES,
	KEY_PAGES,
	KEY_OWNERS
};

static struct range {
	struct span pages;
	struct span owner, number; /* of a key */
	enum state state;
	uintptr_t serial; /* names it to its watch, whose news may come after the place is reused */
	struct omh_watch *watch;
	uintptr_t shift;		/* see struct key */
	struct release release;		/* the latest */
	uintptr_t lost_start, lost_end; /* around all of them */
	struct range *next;		/* of those that are vacant, or that a search has found */
} ranges[RANGES], *vacant;
static size_t used;
static struct span *tree;
static _Atomic size_t spoiled_keys;
static struct omh_watcher *watcher;

int pinned_start(void)
{
	return omh_watcher_create(&watcher);
}

/* ---- Under the lock ---- */

static bool is_key(const struct range *range)
{
	return range->pages.group == KEY_PAGES;
}

static void prepend(void *value, void *list)
{
	struct range *range = value, **first = list;

	range->next = *first;
	*first = range;
}

/* Adds the ranges that overlap to a list. */
static struct range *search(uintptr_t group, uintptr_t start, uintptr_t end, struct range *list)
{
	spans_visit(tree, &(struct span){ .group = group, .start = start, .end = end }, prepend,
		    &list);
	return list;
}

static struct range *search_pages(uintptr_t start, uintptr_t end)
{
	return search(KEY_PAGES, start, end, search(BUFFER_PAGES, start, end, NULL));
}

static void drop(struct range *range)
{
	tree = spans_remove(tree, &range->pages);
	if (is_key(range)) {
		tree = spans_remove(spans_remove(tree, &range->owner), &range->number);
		spoiled_keys -= range->state == SPOILED;
	}
	range->state = VACANT;
	prepend(range, &vacant);
}

static bool may_use_lost(const struct range *range, const struct use *use)
{
	return range->state == SPOILED && range->lost_start < use->end &&
	       use->start < range->lost_end;
}

static void spoil(struct range *range, const struct release *release)
{
	const bool is_first = range->state == INTACT;

	/* A cache that hears of a release drops the whole region. A key is stale regardless. */
	if (!is_key(range) && release->reach == CHECK_HOOKED) {
		drop(range);
		return;
	}
	range->release = *release;
	if (is_first || release->start < range->lost_start)
		range->lost_start = release->start;
	if (is_first || release->end > range->lost_end)
		range->lost_end = release->end;
	spoiled_keys += is_first && is_key(range);
	range->state = SPOILED;
}

/* In a full table the buffers take turns to make room, as in a cache. */
static struct range *take_room(void)
{
	static size_t turn;
	struct range *range;

	if (!vacant && used < RANGES)
		return &ranges[used++];
	for (size_t i = 0; !vacant && i < RANGES; i++) {
		if (!is_key(&ranges[++turn % RANGES])) {
			checker_note_gap(CHECK_GAP_FORGOTTEN);
			drop(&ranges[turn % RANGES]);
		}
	}
	if ((range = vacant))
		vacant = range->next;
	else
		checker_fall_short("more than 4,096 verbs keys existed at once");
	return range;
}

/* ---- Releases ---- */

void pinned_released_as(const struct release *release)
{
	if (!checker_lock())
		return;
	for (struct range *range = search_pages(release->start, release->end), *next; range;
	     range = next) {
		next = range->next;
		spoil(range, release);
	}
	checker_unlock();
}

void pinned_released(uintptr_t start, uintptr_t end, unsigned flags)
{
	bool matters;

	if (!checker_lock())
		return;
	matters = search_pages(start, end);
	checker_unlock();
	if (matters) {
		struct release release = { .start = start, .end = end };

		route_describe(&release, flags);
		release.is_vague = flags & OMH_EVENT_PRECAUTION;
		if (!release.is_vague || release.reach != CHECK_HOOKED)
			pinned_released_as(&release);
	}
}

static void on_stale_watch(void *start, size_t length, unsigned flags, void *serial)
{
	struct range *range = &ranges[(uintptr_t)serial % RANGES];
	const struct release unheard = { .start = (uintptr_t)start,
					 .end = (uintptr_t)start + length,
					 .route = "a system call outside libc",
					 .reach = CHECK_KERNEL,
					 .is_vague = true };

	if (!checker_lock())
		return;
	if (range->serial == (uintptr_t)serial && range->state == INTACT) {
		if (!(flags & OMH_EVENT_PRECAUTION))
			spoil(range, &unheard);
		else if (!is_key(range))
			drop(range); /* so that its next use has a watch again */
	}
	checker_unlock();
}

/* ---- Adding. The library is never called under the checker's lock. ---- */

/* key is NULL for a buffer. */
static void add(uintptr_t start, uintptr_t end, const void *owner, const struct key *key)
{
	struct omh_watch *watch = NULL, *old;
	struct range *range;
	uintptr_t serial;

	if (!watcher || !checker_lock())
		return;
	if (!(range = take_room())) {
		checker_unlock();
		return;
	}
	old = range->watch;
	serial = (range->serial / RANGES + 1) * RANGES + (size_t)(range - ranges);
	*range = (struct range){ .pages = spans_make(key ? KEY_PAGES : BUFFER_PAGES, start, end,
						     range),
				 .state = INTACT,
				 .serial = serial };
	tree = spans_add(tree, &range->pages);
	if (key) {
		range->shift = key->shift;
		range->owner =
			spans_make(KEY_OWNERS, (uintptr_t)owner, (uintptr_t)owner + 1, range);
		range->number = spans_make((uintptr_t)key->domain, key->number,
					   (uintptr_t)key->number + 1, range);
		tree = spans_add(spans_add(tree, &range->owner), &range->number);
	}
	checker_unlock();

	omh_watch_remove(watcher, old);
	if (omh_watch_add(watcher, (void *)start, end - start, (void *)serial, &watch))
		checker_note_gap(CHECK_GAP_UNWATCHED);
	if (checker_lock()) {
		if (range->serial == serial) {
			range->watch = watch;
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
	for (struct range *range = search(BUFFER_PAGES, start, end, NULL), *next; range;
	     range = next) {
		next = range->next;
		if (may_use_lost(range, use)) {
			missed = range->release;
			is_missed = true;
		} else if (range->pages.start <= start && end <= range->pages.end) {
			is_cached = true;
			break;
		} else if (range->state == INTACT) {
			low = range->pages.start < low ? range->pages.start : low;
			high = range->pages.end > high ? range->pages.end : high;
		}
		drop(range);
	}
	checker_unlock();
	if (is_missed)
		finding_add(CHECK_MISSED, use, &missed);
	if (!is_cached)
		add(low, high, NULL, NULL);
	errno = saved_errno;
}

/* ---- Keys ---- */

void pinned_remove_key(const void *owner)
{
	struct range *range;

	if (!checker_lock())
		return;
	while ((range = search(KEY_OWNERS, (uintptr_t)owner, (uintptr_t)owner + 1, NULL)))
		drop(range);
	checker_unlock();
}

void pinned_add_key(const void *owner, const struct key *key, uintptr_t start, size_t length)
{
	add(page_down(start), page_up(start + length), owner, key);
}

static bool is_proof(const struct range *range, const struct use *use)
{
	const struct release *release = &range->release;

	if (!release->is_vague)
		return release->start < use->end && use->start < release->end;
	/* A watch says that some page went, which is proof if every page is posted. */
	return release->reach == CHECK_KERNEL && page_down(use->start) <= range->pages.start &&
	       page_up(use->end) >= range->pages.end;
}

void pinned_post(const void *domain, uint32_t number, struct use use)
{
	enum check_kind kind = CHECK_KINDS;
	const struct range *range;
	struct release release;

	/* It costs a system call, and only a buffer of whole pages can lose any while in use. */
	if (page_down(use.end - use.start))
		omh_watcher_deliver(watcher, on_stale_watch);
	if (!atomic_load_explicit(&spoiled_keys, memory_order_relaxed) || !checker_lock())
		return;
	range = search((uintptr_t)domain, number, (uintptr_t)number + 1, NULL);
	while (range && range->state != SPOILED)
		range = range->next;
	if (range) {
		use.start += range->shift;
		use.end += range->shift;
		release = range->release;
		if (may_use_lost(range, &use))
			kind = is_proof(range, &use) ? CHECK_STALE_KEY : CHECK_MAYBE_STALE_KEY;
	}
	checker_unlock();
	if (kind != CHECK_KINDS)
		finding_add(kind, &use, &release);
}
