/*
 * Goes through the objects, and checks that libc's functions still lead to a
 * patch. Runs at omh_init, and in hooks that have saved the vectors. It takes the loader's lock.
 */
#include "survey.h"

#include <string.h>
#include <sys/auxv.h>

#include "cover.h"
#include "deadline.h"
#include "entries.h"
#include "hook.h"
#include "names.h"
#include "patches.h"
#include "private.h"
#include "scan.h"
#include "unseen.h"

#define MOST_TEXTS 4096

static struct omh_object libc, loader;

struct visit {
	bool (*visitor)(const struct omh_object *object, struct visit *visit); /* true stops */
	const void *argument;
	const char *why;
};

static int visit_one(struct dl_phdr_info *info, size_t size, void *data)
{
	struct omh_object object = { info->dlpi_name, info->dlpi_addr, info->dlpi_phdr,
				     info->dlpi_phnum };
	struct visit *visit = data;

	(void)size;
	return visit->visitor(&object, visit);
}

/* The loader holds a recursive lock meanwhile. That keeps objects loaded, and patches apart from
 * one another, also those of another copy of this library. */
static const char *visit_objects(bool (*visitor)(const struct omh_object *, struct visit *),
				 const void *argument, const char *why)
{
	struct visit visit = { visitor, argument, why };

	dl_iterate_phdr(visit_one, &visit);
	return visit.why;
}

static bool find_glibc(const struct omh_object *object, struct visit *visit)
{
	if (strstr(object->name, "/vgpreload_"))
		visit->why = "Valgrind runs its own copy of the code, and its own allocator";
	if ((libc.segments && loader.segments) || !omh_scan_can_read(object))
		return false;
	if (!libc.segments && omh_object_defines(object, "gnu_get_libc_version")) {
		libc = *object;
		omh_patcher.libc = omh_object_text(object, 0);
		omh_patcher.syscall = omh_object_symbol(object, "syscall");
		omh_entries_find(object, omh_entries);
	}
	if (!loader.segments && omh_object_defines(object, "_rtld_global")) {
		loader = *object;
		omh_patcher.loader = omh_object_text(object, 0);
	}
	return false;
}

static bool cover_argument(const struct omh_object *first, struct visit *visit)
{
	(void)first;
	visit->why = omh_cover(visit->argument, false);
	return true;
}

/* The program's objects if dlmopen loaded this library, and from glibc 2.35 on all other
 * namespaces. The argument is the visit to make of each. */
static bool visit_namespaces(const struct omh_object *first, struct visit *visit)
{
	const struct namespace
	{
		struct r_debug debug;
		const struct namespace *next;
	}
	*space = (const void *)omh_object_symbol(&loader, "_r_debug").start;
	struct visit each = *(const struct visit *)visit->argument;
	struct omh_object object;

	/* The program has no name, and its namespace is the first. */
	for (bool is_ours = !*first->name; space;
	     is_ours = false, space = space->debug.r_version >= 2 ? space->next : NULL)
		for (const struct link_map *map = space->debug.r_map; map && !is_ours && !each.why;
		     map = map->l_next)
			if (omh_call_can_read((const void *)omh_page_down(map->l_addr)) &&
			    omh_object_read(&object, map->l_name,
					    (const void *)omh_page_down(map->l_addr)))
				each.visitor(&object, &each);
	visit->why = each.why;
	return true;
}

/* An object that this misses has code outside the known texts, which passes for generated. */
static const char *visit_every_object(bool (*visitor)(const struct omh_object *, struct visit *))
{
	const char *why = visit_objects(visitor, NULL, NULL);

	return why ? why
		   : visit_objects(visit_namespaces, &(struct visit){ visitor, NULL, NULL }, NULL);
}

static bool is_vdso(const struct omh_object *object)
{
	return omh_page_down((uintptr_t)object->segments) == getauxval(AT_SYSINFO_EHDR);
}

static bool cover_rest(const struct omh_object *object, struct visit *visit)
{
	return object->base != loader.base && object->base != libc.base && !is_vdso(object) &&
	       (visit->why = omh_cover(object, false));
}

static bool cover_patched(const struct omh_object *object, struct visit *visit)
{
	struct omh_span text;

	for (size_t i = 0; (text = omh_object_text(object, i)).start; i++)
		if (omh_patcher_overlaps_patches((uintptr_t)text.start, omh_span_length(text)))
			return (visit->why = omh_cover(object, true));
	return false;
}

static struct omh_span texts[MOST_TEXTS];
static size_t text_count;

static bool list_texts(const struct omh_object *object, struct visit *visit)
{
	struct omh_span text;

	(void)visit;
	for (size_t i = 0; text_count < MOST_TEXTS && (text = omh_object_text(object, i)).start;
	     i++)
		texts[text_count++] = text;
	return false;
}

/* A library that has taken over a function goes on through libc, or through calls of its own. */
static bool cover_neighbour(const struct omh_object *object, struct visit *visit)
{
	struct omh_span text;

	for (size_t i = 0; (text = omh_object_text(object, i)).start; i++) {
		if (!omh_span_has(text, visit->argument))
			continue;
		visit->why = object->base != libc.base && omh_patcher_is_blind
				     ? omh_cover(object, true)
				     : NULL;
		return true;
	}
	return false;
}

static const char *check_function(size_t i)
{
	const uint8_t *target = omh_entry_target(i);
	const char *displaced =
		"no longer leads to a patch: another hook library, or another copy of this one, has replaced it";

	if (target && !omh_patches_is_stub(target)) {
		const char *why = visit_objects(cover_neighbour, target, displaced);

		atomic_store(&omh_patcher_has_neighbour, true);
		return why == displaced ? omh_blame(omh_entry_names[i], why) : why;
	}
	if (i == 0 || !omh_entries[i].start || omh_patches_hold(omh_entries[i], OMH_ANY_NUMBER))
		return NULL;
	return omh_blame(omh_entry_names[i], displaced);
}

static bool check_libc(const struct omh_object *first, struct visit *visit)
{
	(void)first;
	if (!omh_patches_hold(omh_patcher.loader, SYS_munmap))
		visit->why = omh_blame(
			omh_name_of(&loader),
			"has no munmap to patch: is another copy of this library at work?");
	for (size_t i = 0; i < OMH_ENTRIES && !visit->why; i++)
		visit->why = check_function(i);
	omh_entries_memorise();
	return true;
}

static bool review(const struct omh_object *first, struct visit *visit)
{
	(void)first, (void)visit;
	omh_patches_review();
	return true;
}

/* All under one hold of the lock, so that no object is listed or unloaded meanwhile. */
static bool open_and_survey(const struct omh_object *first, struct visit *visit)
{
	omh_patcher_is_blind = false;
	omh_deadline_reset();
	/* The loader first, so that no patched object can be unloaded unseen, even after a failure.
	 */
	if ((visit->why = omh_cover(&loader, true)) || (visit->why = omh_cover(&libc, true)))
		return true;
	/* From here on the hooks see what other threads load or generate. Pairs with the acquire in
	 * omh_patcher_begin(). */
	atomic_store_explicit(&omh_patcher_is_open, true, memory_order_release);
	if (!(visit->why = visit_every_object(cover_rest)))
		check_libc(first, visit);
	if (visit->why) {
		atomic_store(&omh_patcher_is_open, false);
		return true;
	}
	omh_patches_review();
	text_count = 0;
	visit_every_object(list_texts);
	omh_unseen_look_for(texts, text_count);
	return true;
}

const char *omh_survey_open(void)
{
	const char *why = visit_objects(find_glibc, NULL, NULL);

	if (!why && (!libc.segments || !loader.segments))
		return "it needs glibc, linked dynamically";
	return why ? why : visit_objects(open_and_survey, NULL, NULL);
}

const char *omh_survey_libc(void)
{
	/* A library that leaves may put back bytes that we never patched. */
	const char *why = visit_objects(cover_argument, &libc, NULL);

	if (!why)
		why = visit_objects(check_libc, NULL, NULL);
	return why ? why : visit_objects(review, NULL, NULL);
}

const char *omh_survey_loaded(const struct omh_object *object)
{
	return visit_objects(cover_argument, object, NULL);
}

struct mending {
	const struct omh_call *call;
	long *result;
};

static bool call_and_mend(const struct omh_object *first, struct visit *visit)
{
	const char *const gone = "code that it had patched has been unmapped or replaced";
	const struct mending *mending = visit->argument;
	const struct omh_call *call = mending->call;

	*mending->result = omh_patcher_make(call);
	if (!omh_patches_are_readable())
		visit->why = gone;
	/* After any other call the pages need not be code, and must not be made so. */
	else if (call->number == SYS_madvise || call->number == SYS_process_madvise ||
		 (call->number == SYS_mmap && (int)call->args[2] == (PROT_READ | PROT_EXEC)))
		if (!(visit->why = visit_every_object(cover_patched)))
			check_libc(first, visit);
	if (!visit->why && !omh_patches_are_whole())
		visit->why = gone;
	return true;
}

const char *omh_survey_around(const struct omh_call *call, long *result)
{
	return visit_objects(call_and_mend, &(struct mending){ call, result }, NULL);
}
