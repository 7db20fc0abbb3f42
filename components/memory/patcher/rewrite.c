/* Finds the memory system calls of one object and redirects them. Under the loader's lock. */
#include "rewrite.h"

#include <signal.h>
#include <sys/mman.h>
#include <unistd.h>

#include "components/memory/common/own.h"
#include "patches.h"
#include "private.h"
#include "state.h"

static bool protect(const uint8_t *first, const uint8_t *last, int more)
{
	uintptr_t start = (uintptr_t)first & -(uintptr_t)getpagesize();

	return !omh_syscall(SYS_mprotect, start, (uintptr_t)last + 1 - start,
			    (uintptr_t)(PROT_READ | PROT_EXEC | more), 0, 0, 0);
}

static void sync_cores(const struct omh_site *site)
{
	/* No core has run a landing, so any interrupt will do, as at the end of a batch. */
	if ((site->landing && !omh_os_barrier()) || !omh_os_sync_cores())
		return;
	/* Without membarrier, taking a right away interrupts the other cores to flush their TLBs.
	 */
	protect(site->at, site->call + 1, site->protection);
	protect(site->at, site->call + 1, site->protection | PROT_WRITE);
}

static bool is_in_reach(uintptr_t stubs, const uint8_t *site)
{
	uintptr_t at = (uintptr_t)site;

	return (stubs > at ? stubs - at : at - stubs) < omh_code_reach - 2 * OMH_STUBS_SIZE;
}

static void unmap_stubs(uintptr_t stubs)
{
	omh_syscall(SYS_munmap, stubs, OMH_STUBS_SIZE, 0, 0, 0, 0);
}

/* The kernel's own choice is mostly near enough. Otherwise hint, ever further below and above. */
static uint8_t *map_stubs(const uint8_t *first, const uint8_t *last)
{
	uintptr_t hint = 0;

	for (size_t distance = 1 << 20, i = 0; distance < omh_code_reach; i++) {
		long stubs = omh_syscall(SYS_mmap, hint, OMH_STUBS_SIZE, PROT_READ | PROT_WRITE,
					 MAP_PRIVATE | MAP_ANONYMOUS, (uintptr_t)-1, 0);

		if (stubs < 0)
			return NULL;
		if (is_in_reach((uintptr_t)stubs, first) && is_in_reach((uintptr_t)stubs, last))
			return (uint8_t *)stubs;
		unmap_stubs((uintptr_t)stubs);
		hint = i % 2 ? (uintptr_t)last + distance : (uintptr_t)first - distance;
		distance += i % 2 * distance / 4;
	}
	return NULL;
}

/* A site that was patched before has a stub still. The others get theirs in one new mapping. */
static const char *make_stubs(const struct omh_site *sites, size_t count, uint8_t *stubs[],
			      struct omh_span *made)
{
	for (size_t i = 0; i < count; i++) {
		if ((stubs[i] = omh_patches_old_stub(&sites[i])))
			continue;
		if (!made->start)
			made->start = made->end = map_stubs(sites->at, sites[count - 1].at);
		if (!made->start)
			return "has no free page near its code";
		((uint64_t *)made->start)[OMH_OWN_CODE_INDEX] = OMH_OWN_CODE;
		stubs[i] = made->end;
		made->end += OMH_STUB_SIZE;
		omh_code_write_stub(stubs[i], &sites[i]);
	}
	__builtin___clear_cache((char *)made->start, (char *)made->end);
	return NULL;
}

const char *omh_rewrite_sites(const struct omh_site *sites, size_t count)
{
	uint64_t all = UINT64_MAX, signals;
	struct omh_span made = { NULL, NULL };
	uint8_t *stubs[OMH_BATCH];

	if (!count)
		return NULL;
	if (!omh_patches_reserve(sites, count))
		return "has more system calls than can be patched";

	const struct omh_site *last = &sites[count - 1];
	const char *why = make_stubs(sites, count, stubs, &made);

	if (why)
		return why;
	if ((made.start && !protect(made.start, made.end - 1, last->protection)) ||
	    !protect(sites->at, last->call + 1, last->protection | PROT_WRITE)) {
		if (made.start)
			unmap_stubs((uintptr_t)made.start);
		return "cannot be patched: the system denies writable or new executable memory";
	}

	/* A handler in this thread would wait for ever at a site that is half written. */
	omh_syscall(SYS_rt_sigprocmask, SIG_SETMASK, (uintptr_t)&all, (uintptr_t)&signals,
		    sizeof(all), 0, 0);
	for (size_t i = 0; i < count; i++) {
		omh_patches_add(&sites[i], stubs[i]);
		omh_code_redirect(&sites[i], stubs[i], sync_cores);
	}
	/* Any interrupt will do here, and registering for the stronger kind takes milliseconds. */
	if (omh_os_barrier())
		sync_cores(last);
	protect(sites->at, last->call + 1, last->protection);
	omh_syscall(SYS_rt_sigprocmask, SIG_SETMASK, (uintptr_t)&signals, 0, sizeof(all), 0, 0);
	return NULL;
}

/* As omh_code_examine. */
static int examine(const struct omh_object *object, struct omh_span text, struct omh_site *site)
{
	struct omh_span function = omh_object_function(object, site->call);
	const uint8_t *target;

	if (!omh_span_has(text, function.start) || function.end > text.end)
		return -1;
	/* Behind another hook library's jump lie the ends of the instructions that it overwrote. */
	target = omh_code_jump_target(function);
	if (target && !omh_span_has(text, target) && !omh_patches_is_stub(target))
		return 0;
	return omh_code_examine(text, function, site);
}

static const char *rewrite_text(const struct omh_object *object, struct omh_span text,
				const struct omh_span *suspects, size_t suspect_count)
{
	const struct omh_span code = omh_object_code(object, text);
	struct omh_site sites[OMH_BATCH], site = { .protection = omh_code_protection(object) };
	size_t count = 0;

	for (struct omh_span rest = code; (site.call = omh_code_find_call(rest));
	     rest.start = site.call + 1) {
		bool is_suspect = false;

		for (size_t i = 0; i < suspect_count; i++)
			is_suspect |= omh_span_has(suspects[i], site.call);
		if (!is_suspect && !omh_code_may_be_hooked(text, site.call))
			continue;

		int found = examine(object, text, &site);

		if (found < 0)
			return "may make memory system calls in code that cannot be read";
		if (!found ||
		    !(site.number == OMH_ANY_NUMBER ? is_suspect : omh_patcher_hooks(site.number)))
			continue;
		if (!site.at && omh_code_breakpoint(omh_object_function(object, site.call).start))
			return "has a breakpoint or a uprobe on a memory function";
		if (!site.at)
			return "makes system calls of its own that cannot be patched";
		if (count == OMH_BATCH)
			return "has more system calls than can be patched";
		sites[count++] = site;
	}
	return omh_rewrite_sites(sites, count);
}

const char *omh_rewrite_glibc(const struct omh_object *object, const struct omh_span *suspects,
			      size_t suspect_count)
{
	const char *why = NULL;
	struct omh_span text;

	for (size_t i = 0; !why && (text = omh_object_text(object, i)).start; i++)
		why = rewrite_text(object, text, suspects, suspect_count);
	return why;
}
