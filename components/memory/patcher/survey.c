#include "survey.h"

#include <dlfcn.h>
#include <stdio.h>
#include <string.h>

#include "component.h"
#include "hook.h"
#include "rewrite.h"

#define COUNT(array) (sizeof(array) / sizeof((array)[0]))

/* libc's functions that matter. All but the first make a system call themselves. */
static const char *const names[] = {
	"sbrk",
	"brk",
	"madvise",
	"mmap",
	"mprotect",
	"mremap",
	"munmap",
	"pkey_mprotect",
	"posix_madvise",
	"process_madvise",
	"remap_file_pages",
	"shmat",
	"shmdt",
	"syscall",
};

static const struct omh_span everywhere = { NULL, (uint8_t *)UINTPTR_MAX };
static struct omh_object libc, loader;
static struct omh_span functions[COUNT(names)];
static _Atomic uint64_t fingerprint;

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

static void find_functions(const struct omh_object *object, struct omh_span spans[COUNT(names)])
{
	for (size_t i = 0; i < COUNT(names); i++)
		spans[i] = omh_object_symbol(object, names[i]);
}

/* An allocator or an interposer. UCX moves the break by itself however it is hooked in. */
static bool replaces_libc(const struct omh_object *object)
{
	/* A sanitizer makes its calls where no hook may run; sanitizer.c hears of its frees. */
	if (defines(object, "__sanitizer_get_allocated_size"))
		return false;
	for (size_t i = 0; i < COUNT(names); i++)
		if (defines(object, names[i]))
			return true;
	return defines(object, "free") || defines(object, "ucm_brk_syscall");
}

static const char *cover(const struct omh_object *object)
{
	struct omh_span spans[COUNT(names)];
	const char *fault = NULL;

	if (defines(object, "gnu_get_libc_version")) {
		find_functions(object, spans);
		fault = omh_rewrite(object, spans, COUNT(spans));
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
		find_functions(object, functions);
	}
	if (!loader.segments && defines(object, "_rtld_global")) {
		loader = *object;
		omh_patcher_loader = omh_object_text(object, 0);
	}
	return false;
}

static bool cover_each(const struct omh_object *object, struct visit *visit)
{
	return (visit->why = cover(object));
}

static bool cover_argument(const struct omh_object *first, struct visit *visit)
{
	(void)first;
	visit->why = cover(visit->argument);
	return true;
}

/* What dlmopen has loaded, which glibc lists from 2.35 on. */
static bool cover_namespaces(const struct omh_object *first, struct visit *visit)
{
	const struct namespace
	{
		struct r_debug debug;
		const struct namespace *next;
	}
	*space = (const void *)omh_object_symbol(&loader, "_r_debug").start;
	struct omh_object object;

	(void)first;
	for (; space && space->debug.r_version >= 2; space = space->next)
		for (const struct link_map *map = space->debug.r_map; map && !visit->why;
		     map = map->l_next)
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

/* Another library's jump may be longer than the function that it is written over. */
static const uint8_t *entry_target(struct omh_span function)
{
	return function.start ? omh_code_jump_target(
					(struct omh_span){ function.start, omh_patcher_libc.end })
			      : NULL;
}

static const char *check_function(size_t i)
{
	const uint8_t *target = entry_target(functions[i]);
	const char *displaced =
		"no longer leads to a patch: another hook library, or another copy of this one, has replaced it";

	if (target && !omh_rewrite_is_stub(target)) {
		const char *why = visit_objects(cover_neighbour, target, displaced);

		return why == displaced ? blame(names[i], why) : why;
	}
	if (i == 0 || !functions[i].start || omh_rewrite_holds(functions[i], OMH_ANY_NUMBER))
		return NULL;
	return blame(names[i], displaced);
}

static uint64_t take_fingerprint(void)
{
	uint64_t sum = 0, word;

	for (size_t i = 0; i < COUNT(names); i++) {
		if (!functions[i].start)
			continue;
		memcpy(&word, functions[i].start, sizeof(word));
		sum = sum * 31 + word;
	}
	return sum;
}

static bool check_libc(const struct omh_object *first, struct visit *visit)
{
	(void)first;
	if (!omh_rewrite_holds(omh_patcher_loader, SYS_munmap))
		visit->why =
			blame(loader.name,
			      "has no munmap to patch: is another copy of this library at work?");
	for (size_t i = 0; i < COUNT(names) && !visit->why; i++)
		visit->why = check_function(i);
	atomic_store(&fingerprint, take_fingerprint());
	return true;
}

const char *omh_survey_all(void)
{
	const char *why = visit_objects(find_glibc, NULL, NULL);

	if (!why && (!libc.segments || !loader.segments))
		return "it needs glibc, linked dynamically";
	if (!why)
		why = visit_objects(cover_each, NULL, NULL);
	if (!why)
		why = visit_objects(cover_namespaces, NULL, NULL);
	return why ? why : visit_objects(check_libc, NULL, NULL);
}

const char *omh_survey_libc(void)
{
	/* A library that leaves may put back bytes that we never patched. */
	const char *why = visit_objects(cover_argument, &libc, NULL);

	return why ? why : visit_objects(check_libc, NULL, NULL);
}

const char *omh_survey_loaded(const void *address)
{
	struct omh_object object;
	Dl_info info;

	if (!dladdr(address, &info) || !omh_object_read(&object, info.dli_fname, info.dli_fbase) ||
	    !replaces_libc(&object))
		return NULL;
	return visit_objects(cover_argument, &object, NULL);
}

bool omh_survey_is_half_patched(void)
{
	for (size_t i = 0; i < COUNT(names); i++)
		if (functions[i].start && entry_target(functions[i]) == functions[i].start)
			return true;
	return false;
}

bool omh_survey_is_current(void)
{
	return atomic_load(&fingerprint) == take_fingerprint();
}
