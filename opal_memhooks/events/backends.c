/*
 * Finds the memory components that were built elsewhere: NAME.so, in the files and folders of
 * OMH_BACKENDS and then in the installed folder. Several threads may search at once. Not from a
 * hook.
 */
#include "events/backends.h"

#include <dirent.h>
#include <dlfcn.h>
#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "base/lock.h"
#include "base/text.h"

#define NAME_SIZE 32
#define SUFFIX ".so"

struct omh_component_entry omh_backends[OMH_BACKENDS_MAX];
_Atomic unsigned omh_backend_count;

/* Under the life-cycle lock. */
static void add_own(void)
{
	unsigned count = 0;

	if (atomic_load(&omh_backend_count))
		return;
	for (; omh_component_table[count].name; count++)
		omh_backends[count] = omh_component_table[count];
	atomic_store(&omh_backend_count, count);
}

/* A backend links the shared library, so a static program could only get a second copy of it. */
#if defined(PIC) && defined(OMH_BACKEND_FOLDER)

static bool is_listed(const char *name)
{
	for (unsigned i = 0; i < atomic_load(&omh_backend_count); i++)
		if (!strcmp(omh_backends[i].name, name))
			return true;
	return false;
}

/* Without a component, omh_last_error() is why it is declined. Somebody wanted what it sees, so
 * that is worth a warning. */
static void add(const char *name, const struct omh_memory_component *component)
{
	static struct {
		char name[NAME_SIZE], refusal[OMH_ERROR_SIZE];
	} texts[OMH_BACKENDS_MAX];
	unsigned count;

	omh_lock();
	count = atomic_load(&omh_backend_count);
	if (count == OMH_BACKENDS_MAX) {
		omh_warn("a backend is not used", "there are more than 32");
	} else if (!is_listed(name)) {
		snprintf(texts[count].name, NAME_SIZE, "%s", name);
		snprintf(texts[count].refusal, OMH_ERROR_SIZE, "%s", omh_last_error());
		omh_backends[count] =
			(struct omh_component_entry){ texts[count].name, component,
						      component ? NULL : texts[count].refusal };
		atomic_store(&omh_backend_count, count + 1);
		if (!component)
			omh_warn("a backend is not used", texts[count].refusal);
	}
	omh_unlock();
}

/* The library stays loaded, even if it is declined: its constructor has run. */
static const struct omh_memory_component *load(const char *path, const char *name)
{
	void *const library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
	const struct omh_backend *const backend = library ? dlsym(library, "omh_backend") : NULL;

	if (!backend)
		omh_set_error(-ENOENT, "%s", dlerror());
	else if (backend->contract != OMH_COMPONENT_CONTRACT)
		omh_set_error(-ENOTSUP,
			      "%s was built for version %u of component.h, and this library has "
			      "version %u (build it again)",
			      path, backend->contract, OMH_COMPONENT_CONTRACT);
	else if (!backend->component->open || !backend->component->close)
		omh_set_error(-EINVAL, "%s has no open or no close in its table", path);
	else if (!backend->component->name || strcmp(backend->component->name, name) != 0)
		omh_set_error(-EINVAL,
			      "%s must have the name that is in its table: call it %.32s" SUFFIX,
			      path, backend->component->name ? backend->component->name : "NAME");
	else
		return backend->component;
	return NULL;
}

/* The first of a name counts, so a user's backend can stand in for the site's. */
static void try_file(const char *path)
{
	const char *const slash = strrchr(path, '/');
	char name[NAME_SIZE];

	snprintf(name, sizeof(name), "%.*s", (int)strcspn(slash + 1, "."), slash + 1);
	for (const struct omh_component_entry *own = omh_component_table; own->name; own++)
		if (!strcmp(own->name, name))
			omh_warn("a backend is not used, since one of ours has its name", path);
	if (!is_listed(name))
		add(name, load(path, name));
}

static int is_library(const struct dirent *entry)
{
	const char *const dot = strchr(entry->d_name, '.');

	return dot && dot != entry->d_name && !strcmp(dot, SUFFIX);
}

/* False if it is no folder that can be read. */
static bool try_folder(const char *folder)
{
	char path[PATH_MAX + NAME_MAX + 2];
	struct dirent **entries;
	const int count = scandir(folder, &entries, is_library, alphasort);

	for (int i = 0; i < count; i++) {
		snprintf(path, sizeof(path), "%s/%s", folder, entries[i]->d_name);
		try_file(path);
		free(entries[i]);
	}
	if (count >= 0)
		free(entries);
	return count >= 0;
}

static void add_outside(const char *list)
{
	char path[PATH_MAX];

	for (size_t length; *list; list += length + (list[length] == ':')) {
		const struct omh_text item = omh_text_trim(list, length = strcspn(list, ":"));

		/* Without a slash, dlopen would search for it. */
		snprintf(path, sizeof(path), "%s%.*s", *item.start == '/' ? "" : "./",
			 (int)item.length, item.start);
		if (item.length && !try_folder(path))
			try_file(path);
	}
	try_folder(OMH_BACKEND_FOLDER);
}

#else

static void add_outside(const char *list)
{
	if (*list)
		omh_warn("a backend is not used", "only the shared library can load one");
}

#endif

void omh_backends_find(void)
{
	struct omh_settings settings;
	bool is_open;

	omh_lock();
	add_own();
	is_open = omh_inits;
	omh_unlock();
	if (!is_open && !omh_settings_copy(&settings))
		add_outside(settings.backends);
}
