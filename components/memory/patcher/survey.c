/*
 * Decides which objects need patching, and checks that libc's functions still lead to a patch.
 * Runs at omh_init, and in hooks that have saved the vectors. It takes the loader's lock.
 */
#include "survey.h"

#include <dlfcn.h>
#include <stdio.h>
#include <string.h>

#include "components/memory/common/runtimes.h"
#include "entries.h"
#include "hook.h"
#include "patches.h"
#include "private.h"
#include "rewrite.h"

static const struct omh_span everywhere = { NULL, (uint8_t *)UINTPTR_MAX };
static struct omh_object libc, loader;

/* Under the loader's lock, as is everything else that is written here. */
static const char *blame(const char *name, const char *fault)
{
	static char reason[256];
	const char *slash = strrchr(name, '/');

	if (!fault)
		return NULL;
	snprintf(reason, sizeof(reason), "%.100s %s",
		 slash	 ? slash + 1
		 : *name ? name
			 : "the program",
		 fault);
	return reason;
}

static bool defines(const struct omh_object *object, const char *name)
{
	return omh_object_symbol(object, name).start;
}

static void find_functions(const struct omh_object *object, struct omh_span spans[OMH_ENTRIES])
{
	for (size_t i = 0; i < OMH_ENTRIES; i++)
		spans[i] = omh_object_symbol(object, omh_entry_names[i]);
}

/* An allocator or an interposer. UCX moves the break by itself however it is hooked in. */
static bool replaces_libc(const struct omh_object *object)
{
	/* A sanitizer makes its calls where no hook may run; sanitizer.c hears of its frees. */
	if (defines(object, "__sanitizer_get_allocated_size"))
		return false;
	for (size_t i = 0; i < OMH_ENTRIES; i++)
		if (defines(object, omh_entry_names[i]))
			return true;
	return defines(object, "free") || defines(object, "ucm_brk_syscall");
}

static const char *cover(const struct omh_object *object)
{
	struct omh_span spans[OMH_ENTRIES];
	const char *fault = NULL;

	if (defines(object, "gnu_get_libc_version")) {
		find_functions(object, spans);
		fault = omh_rewrite(object, spans, OMH_ENTRIES);
	} else if (defines(object, "_rtld_global")) {
		fault = omh_rewrite(object, NULL, 0);
	} else if (replaces_libc(object)) {
		fault = omh_rewrite(object, &everywhere, 1);
	}
	return blame(object->name, fault);
}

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
	if (!libc.segments && defines(object, "gnu_get_libc_version")) {
		libc = *object;
		omh_patcher_libc = omh_object_text(object, 0);
		find_functions(object, omh_entries);
	}
	if (!loader.segments && defines(object, "_rtld_global")) {
		loader = *object;
		omh_patcher_loader = omh_object_text(object, 0);
	}
	return false;
}

static bool cover_each(const struct omh_object *object, struct visit *visit)
{
	return object->segments != loader.segments && (visit->why = cover(object));
}

static bool cover_argument(const struct omh_object *first, struct visit *visit)
{
	(void)first;
	visit->why = cover(visit->argument);
	return true;
}

/* The program's objects if dlmopen loaded this library, and from glibc 2.35 on all other
 * namespaces. */
static bool cover_namespaces(const struct omh_object *first, struct visit *visit)
{
	const struct namespace
	{
		struct r_debug debug;
		const struct namespace *next;
	}
	*space = (const void *)omh_object_symbol(&loader, "_r_debug").start;
	struct omh_object object;

	/* The program has no name, and its namespace is the first. */
	for (bool is_ours = !*first->name; space;
	     is_ours = false, space = space->debug.r_version >= 2 ? space->next : NULL)
		for (const struct link_map *map = space->debug.r_map;
		     map && !is_ours && !visit->why; map = map->l_next)
			if (omh_os_is_mapped(map->l_addr, sizeof(Elf64_Ehdr)) &&
			    omh_object_read(&object, map->l_name, (const void *)map->l_addr))
				visit->why = cover(&object);
	return true;
}

/* A library that has taken over a function goes on through libc, or through calls of its own. */
static bool cover_neighbour(const struct omh_object *object, struct visit *visit)
{
	struct omh_span text;

	for (size_t i = 0; (text = omh_object_text(object, i)).start; i++) {
		if (!omh_span_has(text, visit->argument))
			continue;
		visit->why = object->segments == libc.segments
				     ? NULL
				     : blame(object->name, omh_rewrite(object, &everywhere, 1));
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

		return why == displaced ? blame(omh_entry_names[i], why) : why;
	}
	if (i == 0 || !omh_entries[i].start || omh_patches_hold(omh_entries[i], OMH_ANY_NUMBER))
		return NULL;
	return blame(omh_entry_names[i], displaced);
}

static bool check_libc(const struct omh_object *first, struct visit *visit)
{
	(void)first;
	if (!omh_patches_hold(omh_patcher_loader, SYS_munmap))
		visit->why =
			blame(loader.name,
			      "has no munmap to patch: is another copy of this library at work?");
	for (size_t i = 0; i < OMH_ENTRIES && !visit->why; i++)
		visit->why = check_function(i);
	omh_entries_memorise();
	return true;
}

/* The loader first, so that no patched object can be unloaded unseen, even after a failure. */
static const char *cover_all(void)
{
	const char *why = visit_objects(cover_argument, &loader, NULL);

	if (!why)
		why = visit_objects(cover_each, NULL, NULL);
	if (!why)
		why = visit_objects(cover_namespaces, NULL, NULL);
	return why ? why : visit_objects(check_libc, NULL, NULL);
}

static bool review(const struct omh_object *first, struct visit *visit)
{
	(void)first, (void)visit;
	omh_patches_review();
	return true;
}

const char *omh_survey_all(void)
{
	const char *why = visit_objects(find_glibc, NULL, NULL);

	if (!why && (!libc.segments || !loader.segments))
		return "it needs glibc, linked dynamically";
	if (!why)
		why = cover_all();
	return why ? why : visit_objects(review, NULL, NULL);
}

const char *omh_survey_libc(void)
{
	/* A library that leaves may put back bytes that we never patched. */
	const char *why = visit_objects(cover_argument, &libc, NULL);

	if (!why)
		why = visit_objects(check_libc, NULL, NULL);
	return why ? why : visit_objects(review, NULL, NULL);
}

const char *omh_survey_loaded(const void *address)
{
	struct omh_object object;
	Dl_info info;

	if (!dladdr(address, &info) || !omh_object_read(&object, info.dli_fname, info.dli_fbase))
		return NULL;
	omh_call_warn_of_runtime(&object);
	return replaces_libc(&object) ? visit_objects(cover_argument, &object, NULL) : NULL;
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

	(void)first;
	*mending->result = omh_patcher_make(call);
	if (!omh_patches_are_readable())
		visit->why = gone;
	/* After any other call the pages need not be code, and must not be made so. */
	else if (call->number == SYS_madvise || call->number == SYS_process_madvise ||
		 (call->number == SYS_mmap && (int)call->args[2] == (PROT_READ | PROT_EXEC)))
		visit->why = cover_all();
	if (!visit->why && !omh_patches_are_whole())
		visit->why = gone;
	return true;
}

const char *omh_survey_around(const struct omh_call *call, long *result)
{
	return visit_objects(call_and_mend, &(struct mending){ call, result }, NULL);
}
