/*
 * Chooses the memory components, proves them, and works out what they see between them. Choosing,
 * opening and closing run under the life-cycle lock; omh_hook_*, admit and settle run anywhere.
 */
#include "events/framework.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>
#include <sys/mman.h>

#include "base/error.h"
#include "base/lock.h"
#include "base/os.h"
#include "base/settings.h"
#include "base/text.h"
#include "events/backends.h"
#include "events/dispatcher.h"
#include "trace/trace.h"

#define SEES_LIBC (OMH_SEES_CALLS | OMH_SEES_ALLOCATOR)

/* Sets of components are bits, by their place in the table. */
static _Atomic uint32_t named; /* a late hook may read it while omh_init chooses anew */
static uint32_t excluded, opened;
static _Atomic uint32_t active, settling;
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

static void append(char *text, size_t size, const char *first, const char *second)
{
	const size_t length = strlen(text);

	snprintf(text + length, size - length, "%s%s", first, second);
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
		append(known, sizeof(known), candidate, ", ");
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

/* One that only strict mode opened must add to the default's components, never stand in for them:
 * it sees more kinds of caller, but fewer kinds of release. */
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

static unsigned support_of(uint32_t set)
{
	const unsigned needed = set && omh_strict_mode() ? SEES_LIBC | OMH_SEES_KERNEL : SEES_LIBC;
	unsigned support = seen_by(set, OMH_SUPPORT_ALLOC) ? OMH_SUPPORT_ALLOC : 0;

	if (needed & ~seen_by(set, 0))
		return support;
	if (!(SEES_LIBC & ~seen_by(set, OMH_SUPPORT_BEFORE)))
		support |= OMH_SUPPORT_BEFORE;
	return support | OMH_SUPPORT_RELEASE;
}

/* Two hooks may each withdraw a component at once: the last word is about the last set. */
static void update_support(void)
{
	uint32_t set;

	do {
		set = atomic_load(&active);
		atomic_store(&support_now, support_of(set));
	} while (set != atomic_load(&active));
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
	if (named & bit || (omh_strict_mode() && component->sees & OMH_SEES_KERNEL))
		return NULL;
	if (named)
		return "OMH_MEMORY leaves it out";
	if (component->opt_in)
		return "it opens only when asked for, by OMH_MEMORY or OMH_STRICT";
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

static void warn_uncached(const char *why)
{
	omh_warn("releases cannot all be seen, so every use of a buffer registers it", why);
}

void omh_components_open(void)
{
	char failures[768] = "";

	for (uint32_t left = every_component(), bit; left; left &= ~bit) {
		const char *reason;
		bool tried;

		bit = most_urgent(left);
		reason = why_not_tried(bit);
		tried = !reason;
		if (tried)
			reason = open_and_prove(lowest(bit));
		atomic_store(&reasons[__builtin_ctz(bit)],
			     reason ? reason : "it passed its self-test");
		if (!reason) {
			opened |= bit;
			atomic_fetch_or(&active, bit);
			atomic_fetch_or(&settling, lowest(bit)->settle ? bit : 0);
		} else if (tried || named & bit) {
			append(failures, sizeof(failures), *failures ? "; " : "",
			       omh_backends[__builtin_ctz(bit)].name);
			append(failures, sizeof(failures), ": ", reason);
		}
	}
	update_support();
	if (omh_support() & OMH_SUPPORT_RELEASE || !strcasecmp(omh_settings.memory, "off"))
		return;
	if (!*failures && (named || excluded))
		append(failures, sizeof(failures), "OMH_MEMORY is ", omh_settings.memory);
	warn_uncached(*failures ? failures
				: "no component of this build sees enough (see omh info)");
}

void omh_components_close(void)
{
	atomic_store(&active, 0);
	atomic_store(&settling, 0);
	update_support();
	for (; opened; opened &= opened - 1)
		lowest(opened)->close();
}

void omh_components_forked(void)
{
	for (uint32_t set = opened; set; set &= set - 1)
		if (lowest(set)->forked)
			lowest(set)->forked();
}

void omh_hook_lost(const struct omh_memory_component *from, const char *why)
{
	for (uint32_t set = atomic_load(&active); set; set &= set - 1) {
		const uint32_t bit = set & -set;

		if (lowest(set) != from || !(atomic_fetch_and(&active, ~bit) & bit))
			continue;
		atomic_store(&reasons[__builtin_ctz(bit)], why);
		update_support();
		omh_hook_release(NULL, 0, SIZE_MAX,
				 OMH_EVENT_IN_ALLOCATOR | OMH_EVENT_PRECAUTION |
					 OMH_EVENT_SUPPORT_LOST);
		if (omh_support() & OMH_SUPPORT_RELEASE)
			omh_warn("a memory component has stopped", why);
		else
			warn_uncached(why);
	}
}

bool omh_components_admit(uintptr_t start, size_t length)
{
	for (uint32_t set = atomic_load(&active); set; set &= set - 1)
		if (lowest(set)->admit && !lowest(set)->admit(start, length))
			return false;
	/* If support is lost after this is read, omh_hook_lost() invalidates the pending region. */
	return omh_support() & OMH_SUPPORT_RELEASE;
}

bool omh_components_must_settle(void)
{
	return atomic_load(&settling);
}

void omh_components_settle_range(uintptr_t start, size_t length)
{
	for (uint32_t set = atomic_load(&settling) & atomic_load(&active); set; set &= set - 1)
		lowest(set)->settle(start, length);
}

void omh_components_settle(void)
{
	omh_components_settle_range(0, SIZE_MAX);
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
