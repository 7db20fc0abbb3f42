/* Finds what lies behind a door: the bridge library, and the runtime's own function. */
#include "door.h"

#include <errno.h>
#include <limits.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>

#include "components/bridge/job/loaded.h"
#include "switches.h"

#define BRIDGE_LIBRARY "libopal_memhooks_bridge.so"

static char absent; /* its address marks a look-up that has failed for good */
static void *_Atomic bridge;
static char load_error[288];

static void leave_no_trace(int saved_errno)
{
	dlerror();
	errno = saved_errno;
}

/* No lock, since a caller may hold the loader's. Two threads that race get the same handle. */
static void *load_bridge(void)
{
	static atomic_flag has_error = ATOMIC_FLAG_INIT;
	char path[PATH_MAX];
	const char *slash, *error;
	void *library;
	Dl_info self;

	slash = dladdr(&absent, &self) ? strrchr(self.dli_fname, '/') : NULL;
	snprintf(path, sizeof(path), "%.*s" BRIDGE_LIBRARY,
		 slash ? (int)(slash + 1 - self.dli_fname) : 0, slash ? self.dli_fname : "");
	library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
	error = library ? NULL : dlerror();
	if (error && !atomic_flag_test_and_set(&has_error))
		snprintf(
			load_error, sizeof(load_error),
			"%.200s (in a container, mount all of our lib folder, built for its glibc)",
			error);
	return library ? library : &absent;
}

void *door_bridge(const char *name)
{
	const int saved_errno = errno;
	void *symbol;

	if (!switch_is_on(SWITCH_PROTECT))
		return NULL;
	if (!bridge)
		bridge = load_bridge();
	symbol = bridge == &absent ? NULL : dlsym(bridge, name);
	leave_no_trace(saved_errno);
	return symbol;
}

const char *door_bridge_error(void)
{
	return bridge == &absent ? load_error : NULL;
}

/* As the loader binds a call: to its version, or to a definition with none that comes earlier. */
static void *find_in(void *scope, const struct door *door)
{
	void *first = dlsym(scope, door->name);
	void *exact = door->version ? dlvsym(scope, door->name, door->version) : NULL;

	/* Unlike dlsym, dlvsym sees the door itself, where the scope has the preload in it. */
	if (exact && omh_loaded_together(exact, &absent))
		return first;
	return exact && (!first || omh_loaded_together(first, exact)) ? exact : first;
}

static void *find_under(const char *path, const struct door *door)
{
	void *object = dlopen(path, RTLD_LAZY | RTLD_NOLOAD);
	void *next = object ? find_in(object, door) : NULL;

	if (object)
		dlclose(object);
	return next;
}

/* Moves path to the object that was loaded before it and needs it. 1 if there is one, else -1. */
static int step_to_parent(struct dl_phdr_info *object, size_t size, void *path)
{
	const ElfW(Dyn) *dynamic = NULL;
	uintptr_t strings = 0;

	(void)size;
	if (strcmp(object->dlpi_name, path) == 0)
		return -1;
	for (size_t i = 0; i < object->dlpi_phnum; i++)
		if (object->dlpi_phdr[i].p_type == PT_DYNAMIC)
			dynamic = (const void *)(object->dlpi_addr + object->dlpi_phdr[i].p_vaddr);
	for (const ElfW(Dyn) *entry = dynamic; entry && entry->d_tag != DT_NULL; entry++)
		if (entry->d_tag == DT_STRTAB)
			strings = entry->d_un.d_ptr;
	/* Only some loaders relocate it. */
	strings += strings < object->dlpi_addr ? object->dlpi_addr : 0;
	for (const ElfW(Dyn) *entry = dynamic; entry && entry->d_tag != DT_NULL; entry++) {
		if (entry->d_tag == DT_NEEDED &&
		    strcmp(basename((const char *)(strings + entry->d_un.d_val)), basename(path)) ==
			    0) {
			snprintf(path, PATH_MAX, "%s", object->dlpi_name);
			return 1;
		}
	}
	return 0;
}

/* The loader searches all that came with the caller, from the object that was given to dlopen. */
static void *find_private(const struct door *door, const void *caller)
{
	char path[PATH_MAX];
	void *next = NULL;
	Dl_info info;

	if (dladdr(caller, &info)) {
		snprintf(path, sizeof(path), "%s", info.dli_fname);
		while (*path && dl_iterate_phdr(step_to_parent, path) == 1)
			;
		next = find_under(path, door);
	}
	/* After a tail call, the caller is some other object. */
	return !next && omh_loaded_path(door->library, path) ? find_under(path, door) : next;
}

static void remember(struct door *door, const void *caller, void *next)
{
	for (size_t i = 0; i < DOOR_CALLERS; i++) {
		void *none = NULL;

		if (atomic_compare_exchange_strong(&door->callers[i].next, &none, next)) {
			door->callers[i].caller = caller;
			return;
		}
	}
}

void *door_find_next(struct door *door, const void *caller)
{
	const int saved_errno = errno;
	void *global = find_in(RTLD_NEXT, door);
	void *next = global ? global : find_private(door, caller);

	if (next)
		omh_loaded_keep(next);
	if (global)
		door->global = global;
	else if (next)
		remember(door, caller, next);
	leave_no_trace(saved_errno);
	return next;
}
