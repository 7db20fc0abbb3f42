/* Questions to the loader, for both the preload and the bridge library. None loads anything. */
#ifndef OMH_BRIDGE_LOADED_H
#define OMH_BRIDGE_LOADED_H

#include <dlfcn.h>
#include <limits.h>
#include <link.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>

struct omh_loaded_search {
	const char *stem;
	char *path;
};

static inline int omh_loaded_match(struct dl_phdr_info *info, size_t size, void *arg)
{
	const struct omh_loaded_search *search = arg;
	const char *name = basename(info->dlpi_name);
	const size_t length = strlen(search->stem);

	(void)size;
	if (strncmp(name, search->stem, length) != 0 ||
	    (name[length] != '.' && name[length] != '-'))
		return 0;
	snprintf(search->path, PATH_MAX, "%s", info->dlpi_name);
	return 1;
}

/* The path of the first loaded library called stem.* or stem-*, or false. */
static inline bool omh_loaded_path(const char *stem, char path[PATH_MAX])
{
	return dl_iterate_phdr(omh_loaded_match, &(struct omh_loaded_search){ stem, path });
}

/* Whether two addresses are in one library. */
static inline bool omh_loaded_together(const void *first, const void *second)
{
	Dl_info a, b;

	return dladdr(first, &a) && dladdr(second, &b) && a.dli_fbase == b.dli_fbase;
}

/* The handle of the library that holds address, which is then never unloaded. NULL if none does. */
static inline void *omh_loaded_keep(const void *address)
{
	Dl_info info;

	return dladdr(address, &info) ? dlopen(info.dli_fname, RTLD_LAZY | RTLD_NOLOAD) : NULL;
}

#endif
