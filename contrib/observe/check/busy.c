/*
 * Each use of a buffer is in a tree by address, for releases, and in one by handle, for the calls
 * that end it. Every free asks about them, so a hashed count of the uses of each page lets most
 * pass without the lock.
 */
#include "busy.h"

#include <stdatomic.h>
#include <stdlib.h>

#include "findings.h"
#include "private.h"
#include "route.h"
#include "spans.h"

#define USES_MAX (1 << 20)
#define USES_AT_ONCE 256
#define GRANULES 65536
#define RECENT 251
#define REPORTED_AT_ONCE 8

struct busy {
	struct span bytes; /* the ends are equal once it has been reported */
	struct span owner;
	struct span access; /* of MPI_Rput and its kin, by window and target; else its group is 0 */
	enum mpi_until until; /* UNTIL_RETURN while it is spare */
	const char *call;
	const void *site;
	uint64_t moment;
	struct busy *next; /* of those that are spare, or that a search has chosen */
};

static struct span *by_address, *by_owner[UNTIL_KINDS];
static struct busy *spare, *recent[RECENT];
static size_t allocated, count;
static uint64_t last_moment;
static _Atomic uint64_t moment_now; /* 0 while count is */
static _Atomic uint32_t users[GRANULES];

/* ---- The count for each page ---- */

static size_t granules(uintptr_t start, uintptr_t end)
{
	const size_t all = ((end - 1) >> OMH_GRANULE_BITS) - (start >> OMH_GRANULE_BITS) + 1;

	return start >= end ? 0 : all < GRANULES ? all : GRANULES;
}

static _Atomic uint32_t *users_of(uintptr_t start, size_t granule)
{
	return &users[((start >> OMH_GRANULE_BITS) + granule) % GRANULES];
}

/* From the first'th granule of the span on. Under the lock, so a load and a store will do. */
static void count_users(const struct span *bytes, size_t first, int change)
{
	for (size_t i = granules(bytes->start, bytes->end); i-- > first;) {
		_Atomic uint32_t *sum = users_of(bytes->start, i);

		atomic_store_explicit(
			sum, atomic_load_explicit(sum, memory_order_relaxed) + (uint32_t)change,
			memory_order_relaxed);
	}
}

static bool may_have_users(uintptr_t start, uintptr_t end)
{
	size_t left = busy_moment() ? granules(start, end) : 0;

	while (left && !atomic_load_explicit(users_of(start, left - 1), memory_order_relaxed))
		left--;
	return left;
}

/* ---- Under the lock ---- */

struct choice {
	uint64_t moment;
	struct busy *first;
};

static void choose(void *value, void *arg)
{
	struct choice *choice = arg;
	struct busy *busy = value;

	if (busy->moment > choice->moment)
		return;
	busy->next = choice->first;
	choice->first = busy;
}

/* A list of the uses that overlap, and had begun by that moment. */
static struct busy *search(const struct span *tree, struct span wanted, uint64_t moment)
{
	struct choice choice = { moment, NULL };

	spans_visit(tree, &wanted, choose, &choice);
	return choice.first;
}

static struct span keyed(uintptr_t handle, uintptr_t key, struct busy *busy)
{
	return (struct span){ .group = handle,
			      .start = key == BUSY_ANY ? 0 : key,
			      .end = key == BUSY_ANY ? UINTPTR_MAX : key + 1,
			      .value = busy };
}

static void forget_bytes(struct busy *busy)
{
	if (busy->bytes.start == busy->bytes.end)
		return;
	count_users(&busy->bytes, 0, -1);
	by_address = spans_remove(by_address, &busy->bytes);
	busy->bytes.end = busy->bytes.start;
}

static void retire(struct busy *busy)
{
	forget_bytes(busy);
	by_owner[busy->until] = spans_remove(by_owner[busy->until], &busy->owner);
	if (busy->access.group)
		by_owner[UNTIL_FLUSH] = spans_remove(by_owner[UNTIL_FLUSH], &busy->access);
	busy->until = UNTIL_RETURN;
	busy->next = spare;
	spare = busy;
	if (!--count)
		atomic_store_explicit(&moment_now, 0, memory_order_relaxed);
}

/* An epoch may hold millions of accesses from one buffer, or along one. They become one use. */
static bool extend(struct busy *busy, const struct mpi_call *call, const struct use *use)
{
	size_t counted;

	if (!busy || busy->until != UNTIL_FLUSH || busy->owner.group != call->handle ||
	    busy->owner.start != call->target || busy->site != use->site ||
	    busy->bytes.start == busy->bytes.end || use->start < busy->bytes.start ||
	    use->start > busy->bytes.end)
		return false;
	if (use->end > busy->bytes.end) {
		counted = granules(busy->bytes.start, busy->bytes.end);
		by_address = spans_remove(by_address, &busy->bytes);
		busy->bytes.end = use->end;
		by_address = spans_add(by_address, &busy->bytes);
		count_users(&busy->bytes, counted, 1);
	}
	return true;
}

static struct busy *begin(const struct mpi_call *call, const struct use *use)
{
	const uintptr_t key = call->until == UNTIL_FLUSH ? call->target : use->start;
	struct busy *busy = spare;

	spare = busy->next;
	*busy = (struct busy){ .bytes = { .start = use->start, .end = use->end, .value = busy },
			       .owner = keyed(call->handle, key, busy),
			       .access = keyed(call->window, call->target, busy),
			       .until = call->until,
			       .call = use->call,
			       .site = use->site,
			       .moment = ++last_moment };
	by_address = spans_add(by_address, &busy->bytes);
	by_owner[call->until] = spans_add(by_owner[call->until], &busy->owner);
	if (call->window)
		by_owner[UNTIL_FLUSH] = spans_add(by_owner[UNTIL_FLUSH], &busy->access);
	count_users(&busy->bytes, 0, 1);
	count++;
	atomic_store_explicit(&moment_now, last_moment, memory_order_relaxed);
	return busy;
}

/* ---- Beginning and ending ---- */

/* As checker_lock, and then there is a spare use unless the limit has been reached. */
static bool lock_with_spare(void)
{
	struct busy *more;

	if (!checker_lock())
		return false;
	if (spare || allocated >= USES_MAX)
		return true;
	checker_unlock();
	more = calloc(USES_AT_ONCE, sizeof(*more));
	if (!checker_lock()) {
		free(more);
		return false;
	}
	for (size_t i = 0; more && i < USES_AT_ONCE; i++, allocated++) {
		more[i].next = spare;
		spare = &more[i];
	}
	return true;
}

void busy_add(const struct mpi_call *call, const struct use *use)
{
	struct busy **like =
		&recent[((uintptr_t)use->site + 3 * (uintptr_t)call->target + use->role) % RECENT];

	if (!lock_with_spare())
		return;
	if (call->until != UNTIL_FLUSH || !extend(*like, call, use)) {
		if (spare)
			*like = begin(call, use);
		else
			checker_fall_short(
				"too many buffers were in use at once (the limit is 1,048,576)");
	}
	checker_unlock();
}

uint64_t busy_moment(void)
{
	return atomic_load_explicit(&moment_now, memory_order_relaxed);
}

bool busy_end(enum mpi_until until, uintptr_t handle, uintptr_t key, uint64_t moment)
{
	struct busy *first;

	if (!moment || !checker_lock())
		return false;
	first = search(by_owner[until], keyed(handle, key, NULL), moment);
	for (struct busy *busy = first, *next; busy; busy = next) {
		next = busy->next;
		retire(busy);
	}
	checker_unlock();
	return first;
}

bool busy_end_all(void)
{
	if (!busy_moment() || !checker_lock())
		return false;
	for (size_t i = 0; i < UNTIL_KINDS; i++)
		while (by_owner[i])
			retire(by_owner[i]->value);
	checker_unlock();
	return true;
}

bool busy_has_request(uintptr_t handle)
{
	bool answer;

	if (!busy_moment() || !checker_lock())
		return false;
	answer = search(by_owner[UNTIL_COMPLETE], keyed(handle, BUSY_ANY, NULL), UINT64_MAX);
	checker_unlock();
	return answer;
}

/* ---- Releases ---- */

/* Each use is reported once, so that a free is not reported again as its munmap. */
static size_t take_overlapping(uintptr_t start, uintptr_t end, uint64_t moment, struct use *found)
{
	size_t taken = 0;

	if (!may_have_users(start, end) || !checker_lock())
		return 0;
	for (struct busy *busy =
		     search(by_address, (struct span){ .start = start, .end = end }, moment);
	     busy; busy = busy->next) {
		size_t i = 0;

		/* Pieces of one call's buffer are one finding. */
		while (i < taken && found[i].site != busy->site)
			i++;
		if (i == taken && taken < REPORTED_AT_ONCE)
			found[taken++] =
				(struct use){ busy->bytes.start, busy->bytes.end, busy->call,
					      busy->site,	 busy->until,	  0 };
		forget_bytes(busy);
	}
	checker_unlock();
	return taken;
}

static void report(uintptr_t start, uintptr_t end, const char *allocator_call, uint64_t moment)
{
	struct use found[REPORTED_AT_ONCE];
	size_t left = take_overlapping(start, end, moment, found);

	if (left) {
		struct release release = { .start = start, .end = end, .route = allocator_call };

		route_describe(&release, allocator_call ? OMH_EVENT_MALLOC : 0);
		while (left--)
			finding_add(CHECK_IN_USE, &found[left], &release);
	}
}

void busy_released(uintptr_t start, uintptr_t end, const char *allocator_call)
{
	report(start, end, allocator_call, UINT64_MAX);
}

void busy_released_as(const struct release *release)
{
	struct use found[REPORTED_AT_ONCE];

	for (size_t left = take_overlapping(release->start, release->end, UINT64_MAX, found);
	     left--;)
		finding_add(CHECK_IN_USE, &found[left], release);
}

void busy_deallocated(uintptr_t window, uint64_t moment)
{
	struct span bytes = { 0 };
	struct busy *memory;

	if (!moment || !checker_lock())
		return;
	if ((memory = search(by_owner[UNTIL_DEALLOCATE], keyed(window, BUSY_ANY, NULL), moment))) {
		bytes = memory->bytes;
		retire(memory);
	}
	checker_unlock();
	report(bytes.start, bytes.end, "MPI_Win_free", moment);
}
