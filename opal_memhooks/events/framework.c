/*
 * Chooses the memory components, proves them, and works out what they see between them. Choosing,
 * opening and closing run under the life-cycle lock; omh_hook_*, admit and settle run anywhere.
 *
 * A component that sees what bypasses libc is a guard. A clear process needs none, so a guard
 * stands by until the level falls. That happens in a hook, which can start no thread: it only
 * empties the caches, and the next call that would cache something opens the guard.
 */
#include "events/framework.h"

#include <errno.h>
#include <string.h>
#include <strings.h>
#include <sys/mman.h>

#include "base/error.h"
#include "base/hints.h"
#include "base/lock.h"
#include "base/os.h"
#include "base/settings.h"
#include "base/text.h"
#include "events/backends.h"
#include "events/blind.h"
#include "events/dispatcher.h"
#include "trace/trace.h"

#define SEES_LIBC (OMH_SEES_CALLS | OMH_SEES_ALLOCATOR)

/* Sets of components are bits, by their place in the table. */
static _Atomic uint32_t named; /* a late hook may read it while omh_init chooses anew */
static uint32_t excluded, opened;
static _Atomic uint32_t active, guards, standing_by, failed;
_Atomic uint32_t omh_settling;

/* Why a guard is needed. Bits are only added, until the components close. */
enum {
	NEED_STRICT = 1u << 0,
	NEED_UNSURVEYED = 1u << 1,
	NEED_BLIND = 1u << 2,
	NEED_EMPTIED = 1u << 3, /* and nothing that was cached before is left */
};
static _Atomic unsigned need;
static _Atomic bool is_open, is_used;
static _Atomic(const char *) system_fault; /* why nothing may be cached, whatever is open */
static _Atomic unsigned support_now;
static _Atomic(const char *) reasons[OMH_BACKENDS_MAX];

static const struct omh_memory_component *lowest(uint32_t set)
{
	return omh_backends[__builtin_ctz(set)].component;
}

static uint32_t every_component(void)
{
	return (uint32_t)((UINT64_C(1) << atomic_load(&omh_backend_count)) - 1);
}

static int find_by_name(const char *list, struct omh_text name, uint32_t *set)
{
	char known[128] = "";

	for (uint32_t left = every_component(); left; left &= left - 1) {
		const char *candidate = omh_backends[__builtin_ctz(left)].name;

		if (omh_text_is(name, candidate)) {
			*set |= left & -left;
			return 0;
		}
		omh_append(known, sizeof(known), candidate, ", ");
	}
	return omh_set_error(
		-EINVAL,
		"OMH_MEMORY=%.60s: there is no component \"%.*s\"; this build has %sor off by itself",
		list, (int)(name.length < 40 ? name.length : 40), name.start, known);
}

void omh_components_prepare(void)
{
	omh_backends_find();
	for (uint32_t set = every_component(); set; set &= set - 1)
		if (lowest(set) && lowest(set)->prepare)
			lowest(set)->prepare();
}

int omh_components_choose(const char *list)
{
	const char *next = list + (*list == '^');
	uint32_t listed = 0;

	excluded = 0;
	if (!strcasecmp(list, "none") || !strcasecmp(list, "off"))
		excluded = every_component();
	else if (*list)
		do {
			const size_t length = strcspn(next, ",");
			const int error = find_by_name(list, omh_text_trim(next, length),
						       *list == '^' ? &excluded : &listed);

			if (error)
				return error;
			next += length;
		} while (*next++);
	named = listed;
	return 0;
}

/* A guard that was not asked for by name must add to the default's components, never stand in for
 * them: it sees more kinds of caller, but fewer kinds of release. */
static unsigned trusted_sight(uint32_t bit)
{
	const struct omh_memory_component *component = lowest(bit);

	return component->opt_in && !(named & bit) ? component->sees & ~(unsigned)SEES_LIBC
						   : component->sees;
}

static unsigned seen_by(uint32_t set, unsigned support)
{
	unsigned sees = 0;

	for (; set; set &= set - 1)
		if ((lowest(set)->support & support) == support)
			sees |= trusted_sight(set & -set);
	return sees;
}

unsigned omh_hook_others_see(const struct omh_memory_component *self)
{
	unsigned sees = 0;

	for (uint32_t set = atomic_load(&active); set; set &= set - 1)
		sees |= lowest(set) == self ? 0 : trusted_sight(set & -set);
	return sees;
}

static unsigned support_of(uint32_t set, unsigned why)
{
	const unsigned needed = why ? SEES_LIBC | OMH_SEES_KERNEL : SEES_LIBC;
	unsigned support = seen_by(set, OMH_SUPPORT_ALLOC) ? OMH_SUPPORT_ALLOC : 0;

	if (needed & ~seen_by(set, 0) || system_fault)
		return support;
	if (!(SEES_LIBC & ~seen_by(set, OMH_SUPPORT_BEFORE)) && !(why & NEED_BLIND))
		support |= OMH_SUPPORT_BEFORE;
	return support | OMH_SUPPORT_RELEASE;
}

/* A guard that stands by counts until it has failed. In this order: pairs with open_one(). */
static uint32_t available(void)
{
	const uint32_t set = atomic_load(&standing_by);

	return set | atomic_load(&active);
}

/* Two hooks may each lower it at once: the last word is about the last state. */
static void update_support(void)
{
	uint32_t set;
	unsigned why;

	do {
		set = available();
		why = atomic_load(&need);
		atomic_store(&support_now, support_of(set, why));
	} while (set != available() || why != atomic_load(&need));
}

unsigned omh_support(void)
{
	return atomic_load(&support_now);
}

void omh_update_audience(void)
{
	const bool tracing = omh_trace_is_on();
	unsigned audience = 0;

	if (tracing || atomic_load(&omh_releases.active) || atomic_load(&omh_probed))
		audience |= OMH_AUDIENCE_RELEASE;
	if (atomic_load(&omh_releases.active))
		audience |= OMH_AUDIENCE_SUBSCRIBER;
	if (tracing || atomic_load(&omh_allocations.active))
		audience |= OMH_AUDIENCE_ALLOC;
	atomic_store(&omh_hook_audience, audience);
	for (uint32_t set = opened; set; set &= set - 1)
		if (lowest(set)->listen)
			lowest(set)->listen(audience);
}

static void select_for_probe(const struct omh_memory_component *component)
{
	omh_probe_arm(0, 0);
	atomic_store(&omh_probed, component);
	omh_update_audience();
}

static const char *prove_by_munmap(const struct omh_memory_component *component)
{
	void *page = mmap(NULL, omh_page_size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS,
			  -1, 0);

	if (page == MAP_FAILED)
		return "its self-test could not map a page";
	if (component->admit)
		component->admit((uintptr_t)page, omh_page_size);
	omh_probe_arm((uintptr_t)page, omh_page_size);
	munmap(page, omh_page_size);
	if (component->settle)
		component->settle(0, SIZE_MAX);
	return omh_probe_seen() ? NULL : "it did not report the release in its self-test";
}

static const char *open_and_prove(const struct omh_memory_component *component)
{
	const char *failure = component->open();

	if (failure)
		return failure;
	select_for_probe(component);
	failure = component->self_test ? component->self_test() : prove_by_munmap(component);
	select_for_probe(NULL);
	if (failure)
		component->close();
	return failure;
}

static const char *why_not_tried(uint32_t bit)
{
	const struct omh_memory_component *component = lowest(bit);

	if (excluded & bit)
		return "OMH_MEMORY leaves it out";
	if (omh_backends[__builtin_ctz(bit)].refusal)
		return omh_backends[__builtin_ctz(bit)].refusal;
	if (!component)
		return "its library is neither linked nor preloaded";
	if (named & bit || component->sees & OMH_SEES_KERNEL)
		return NULL;
	if (named)
		return "OMH_MEMORY leaves it out";
	if (component->opt_in)
		return "it opens only when OMH_MEMORY names it";
	if (!(component->sees & (OMH_SEES_OWN | ~seen_by(opened, 0))))
		return "the open components see all that it would";
	return NULL;
}

static uint32_t most_urgent(uint32_t set)
{
	uint32_t best = set & -set;

	for (; set; set &= set - 1)
		if (lowest(set) &&
		    (!lowest(best) || lowest(set)->priority > lowest(best)->priority))
			best = set & -set;
	return best;
}

static void append_failures(char *text, size_t size)
{
	const char *separator = "";

	for (uint32_t set = atomic_load(&failed); set; set &= set - 1, separator = "; ") {
		omh_append(text, size, separator, omh_backends[__builtin_ctz(set)].name);
		omh_append(text, size, ": ", atomic_load(&reasons[__builtin_ctz(set)]));
	}
	if (*separator)
		return;
	if (named || excluded)
		omh_append(text, size, "OMH_MEMORY is ", omh_settings.memory);
	else
		omh_append(text, size, "no component of this build sees enough (see omh info)", "");
}

bool omh_hook_is_blind(void)
{
	return atomic_load(&need) & (NEED_UNSURVEYED | NEED_BLIND);
}

unsigned omh_level_read(char *cause, size_t size)
{
	const unsigned why = atomic_load(&need);
	const bool caches = omh_support() & OMH_SUPPORT_RELEASE;
	const bool is_blind = omh_hook_is_blind();
	char trusted[256] = "";

	*cause = '\0';
	omh_append_blind_names(trusted, sizeof(trusted), true);
	if (!is_open) {
		omh_append(cause, size, "omh_init has not been called", "");
	} else if (system_fault) {
		omh_append(cause, size, system_fault, "");
	} else if (!caches && SEES_LIBC & ~seen_by(available(), 0)) {
		append_failures(cause, size);
	} else if (!caches) {
		omh_append_blind_causes(cause, size);
		omh_append(cause, size, is_blind ? "" : "OMH_STRICT is set",
			   ", but the kernel cannot watch for us: ");
		append_failures(cause, size);
		if (why & NEED_STRICT)
			return OMH_LEVEL_UNCACHED;
		omh_append(cause, size,
			   ". If that code never releases memory that is sent or received,",
			   " set OMH_TRUST=");
		omh_append(cause, size, trusted, *trusted ? "," : "");
		omh_append_blind_names(cause, size, false);
	} else if (why || available() & guards & named) {
		omh_append_blind_causes(cause, size);
		omh_append(cause, size,
			   is_blind ? ""
			   : why    ? "OMH_STRICT is set"
				    : "omh check or OMH_MEMORY asks for it",
			   ", so the kernel watches each cached buffer");
		return OMH_LEVEL_GUARDED;
	} else if (*trusted) {
		omh_append(cause, size, "the hooks see every release, if OMH_TRUST is right about ",
			   trusted);
	} else {
		omh_append(cause, size, "nothing in this process releases memory past the hooks",
			   "");
	}
	return caches ? OMH_LEVEL_CLEAR : OMH_LEVEL_UNCACHED;
}

static void warn_if_uncached(void)
{
	char cause[768];

	if (!is_open || omh_support() & OMH_SUPPORT_RELEASE ||
	    !strcasecmp(omh_settings.memory, "off"))
		return;
	/* The program is not at fault, and loses nothing until it wants a cache. */
	if (!is_used && omh_hook_is_blind() && !(atomic_load(&need) & NEED_STRICT))
		return;
	omh_level_read(cause, sizeof(cause));
	omh_warn("releases cannot all be seen, so every use of a buffer registers it", cause);
}

/* Empties the caches, and tells subscribers. */
static void announce_loss(void)
{
	update_support();
	omh_hook_release(NULL, 0, SIZE_MAX,
			 OMH_EVENT_IN_ALLOCATOR | OMH_EVENT_PRECAUTION | OMH_EVENT_SUPPORT_LOST |
				 (omh_support() & OMH_SUPPORT_RELEASE ? OMH_HOOK_STILL_CACHES : 0));
	warn_if_uncached();
}

static void open_one(uint32_t bit)
{
	const char *const failure = open_and_prove(lowest(bit));

	atomic_store(&reasons[__builtin_ctz(bit)], failure ? failure : "it passed its self-test");
	if (failure) {
		atomic_fetch_or(&failed, bit);
	} else {
		opened |= bit;
		atomic_fetch_or(&omh_settling, lowest(bit)->settle ? bit : 0);
		atomic_fetch_or(&active, bit);
	}
	atomic_fetch_and(&standing_by, ~bit);
}

/* Of the guards that stand by, those that should not. */
static uint32_t due(void)
{
	const uint32_t set = atomic_load(&standing_by);

	return atomic_load(&need) ? set : set & named;
}

void omh_components_open_guards(void)
{
	const unsigned before = omh_support();
	const int saved_errno = errno;

	if (!due())
		return;
	for (uint32_t set; (set = due());)
		open_one(most_urgent(set));
	update_support();
	omh_update_audience();
	if (is_open && before & ~omh_support())
		announce_loss();
	errno = saved_errno;
}

void omh_components_use(void)
{
	is_used = true;
	omh_components_open_guards();
	warn_if_uncached();
}

static void require_survey(void)
{
	const unsigned sees = seen_by(available(), 0);

	if (!(SEES_LIBC & ~sees) && !(sees & OMH_SEES_CODE) &&
	    omh_blind_record("unsurveyed", "code may make memory system calls without libc"))
		atomic_fetch_or(&need, NEED_UNSURVEYED);
}

void omh_components_open(void)
{
	omh_blind_forget();
	system_fault = omh_os_loses_pins();
	atomic_store(&need, omh_strict_mode() ? NEED_STRICT : 0);
	atomic_store(&failed, 0);
	atomic_store(&guards, 0);
	for (uint32_t left = every_component(), bit; left; left &= ~bit) {
		const char *reason;

		bit = most_urgent(left);
		reason = why_not_tried(bit);
		if (reason) {
			atomic_store(&reasons[__builtin_ctz(bit)], reason);
			atomic_fetch_or(&failed, named & bit);
		} else if (lowest(bit)->sees & OMH_SEES_KERNEL) {
			atomic_store(&reasons[__builtin_ctz(bit)],
				     "it stands by, until it is needed to guard a cached buffer");
			atomic_fetch_or(&guards, bit);
			atomic_fetch_or(&standing_by, bit);
		} else {
			open_one(bit);
		}
	}
	require_survey();
	/* A guard only adds to the others. */
	if (SEES_LIBC & ~seen_by(available(), 0))
		atomic_fetch_and(&standing_by, named);
	omh_components_open_guards();
	is_open = true;
	update_support();
	warn_if_uncached();
}

void omh_components_close(void)
{
	is_open = is_used = false;
	atomic_store(&standing_by, 0);
	atomic_store(&active, 0);
	atomic_store(&omh_settling, 0);
	update_support();
	for (; opened; opened &= opened - 1)
		lowest(opened)->close();
}

void omh_components_forked(void)
{
	for (uint32_t set = opened; set; set &= set - 1)
		if (lowest(set)->forked)
			lowest(set)->forked();
	atomic_fetch_or(&standing_by, atomic_load(&active) & guards);
	atomic_fetch_and(&active, ~guards);
	atomic_fetch_and(&omh_settling, ~guards);
	opened &= ~guards;
}

void omh_hook_lost(const struct omh_memory_component *from, const char *why)
{
	for (uint32_t set = atomic_load(&active); set; set &= set - 1) {
		const uint32_t bit = set & -set;

		if (lowest(set) != from || !(atomic_fetch_and(&active, ~bit) & bit))
			continue;
		atomic_store(&reasons[__builtin_ctz(bit)], why);
		atomic_fetch_or(&failed, bit);
		/* No other component, nor the kernel, can stand in for it. */
		if (from->sees & OMH_SEES_OWN)
			system_fault = why;
		require_survey();
		announce_loss();
		if (omh_support() & OMH_SUPPORT_RELEASE)
			omh_warn("a backend has stopped, and the others take its place", why);
	}
}

bool omh_hook_blind(const char *object, const char *why)
{
	if (!omh_blind_record(object, why))
		return false;
	/* Pairs with omh_components_admit(): a miss sees the need, or the release sees its region.
	 * Until one caller has emptied the caches, each does. */
	if (!(atomic_fetch_or(&need, NEED_BLIND) & NEED_EMPTIED) && atomic_load(&active))
		announce_loss();
	atomic_fetch_or(&need, NEED_EMPTIED);
	return true;
}

static OMH_OUTLINE bool has_guard_if_needed(void)
{
	/* The caller may hold a lock that the lock's owner is waiting for. */
	if (due() && omh_try_lock()) {
		omh_components_open_guards();
		omh_unlock();
	}
	return !due() && (!atomic_load(&need) || atomic_load(&active) & guards);
}

bool omh_components_admit(uintptr_t start, size_t length, bool has_witness)
{
	if (unlikely(atomic_load(&need) || atomic_load(&standing_by) & named) &&
	    !has_guard_if_needed())
		return false;
	for (uint32_t set = atomic_load(&active) & (has_witness ? ~guards : ~0u); set;
	     set &= set - 1)
		if (lowest(set)->admit && !lowest(set)->admit(start, length))
			return false;
	/* If support is lost after this is read, announce_loss() invalidates the pending region. */
	return atomic_load(&support_now) & OMH_SUPPORT_RELEASE;
}

void omh_components_settle_slowly(uintptr_t start, size_t length)
{
	for (uint32_t set = atomic_load(&omh_settling) & atomic_load(&active); set; set &= set - 1)
		lowest(set)->settle(start, length);
}

int omh_component_read(size_t index, struct omh_component_info *info)
{
	const struct omh_memory_component *component;
	struct omh_component_info ours;
	const char *reason;
	const int error = omh_enter(__func__);

	if (error)
		return error;
	omh_unlock();
	if (index >= (size_t)__builtin_popcount(every_component()))
		return omh_set_error(-ENOENT, "%s: there is no component %zu", __func__, index);
	component = omh_backends[index].component;
	reason = atomic_load(&reasons[index]);
	ours = (struct omh_component_info){
		.name = omh_backends[index].name,
		.version = component && component->version ? component->version : "",
		.reason = reason ? reason : "it was found after omh_init",
		.priority = component ? component->priority : 0,
		.support = component ? component->support : 0,
		.active = (int)(atomic_load(&active) >> index & 1),
		.checkpointable = component && component->checkpointable,
	};
	return OMH_STRUCT_WRITE(info, &ours, omh_component_info, checkpointable);
}
