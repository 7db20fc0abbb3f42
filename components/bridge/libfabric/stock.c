/* libfabric has no call that names its monitor, so this follows its rules. See stock.h. */
#include "stock.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <rdma/fabric.h>

#include "base/text.h"

#define HELP_SIZE 1024
#define USER_MODE_ONLY 1 /* of userfaultfd, which libfabric asks for from 2.0 */

/* The processors for which libfabric has hooks. */
#if defined(__x86_64__) || defined(__aarch64__) || defined(__riscv)
#define USUAL_MONITOR "memhooks"
#else
#define USUAL_MONITOR "userfaultfd"
#endif

#define FUNCTION(library, name) ((__typeof__(name) *)dlsym(library, #name))

uint32_t omh_stock_version(void *library)
{
	__typeof__(fi_version) *version = FUNCTION(library, fi_version);

	return version ? version() : 0;
}

/* The help of a variable, which is empty if this libfabric has no such variable. */
static void read_help(void *library, const char *variable, char help[HELP_SIZE])
{
	__typeof__(fi_getparams) *get = FUNCTION(library, fi_getparams);
	__typeof__(fi_freeparams) *discard = FUNCTION(library, fi_freeparams);
	struct fi_param *all;
	int count;

	*help = '\0';
	if (!get || !discard || get(&all, &count) != 0 || !all)
		return;
	for (int i = 0; i < count; i++)
		if (strcmp(all[i].name, variable) == 0)
			snprintf(help, HELP_SIZE, "%s", all[i].help_string);
	discard(all);
}

/* libfabric has a file of settings too, so it is asked. value is left alone if that is not set. */
static void read_setting(void *library, const char *name, void *value)
{
	int (*get)(void *provider, const char *name, void *value) = dlsym(library, "fi_param_get");

	if (get)
		get(NULL, name, value);
}

bool omh_stock_keeps_nothing(void *library)
{
	size_t count = 1;

	read_setting(library, "mr_cache_max_count", &count);
	return count == 0;
}

static bool is_on(const char *variable)
{
	const char *value = getenv(variable);
	bool on = false;

	return value && !omh_parse_flag(value, &on) && on;
}

/* Its cache is that of expected receives, which were off by default until they got a new switch. */
bool omh_stock_opx_caches(void *library)
{
	char help[HELP_SIZE];

	read_help(library, "FI_OPX_TID_DISABLE", help);
	return is_on("FI_OPX_EXPECTED_RECEIVE_ENABLE") || (*help && !is_on("FI_OPX_TID_DISABLE"));
}

/* Only a build without kdreg2 has this message. */
static int lacks_kdreg2(struct dl_phdr_info *object, size_t size, void *map)
{
	static const char message[] = "kdreg2 monitor not available";

	(void)size;
	if (object->dlpi_addr != ((const struct link_map *)map)->l_addr)
		return 0;
	/* Backwards, since constants follow code. */
	for (size_t i = object->dlpi_phnum; i-- > 0;) {
		const ElfW(Phdr) *segment = &object->dlpi_phdr[i];

		if (segment->p_type == PT_LOAD && (segment->p_flags & (PF_R | PF_W)) == PF_R &&
		    memmem((const void *)(object->dlpi_addr + segment->p_vaddr), segment->p_filesz,
			   message, strlen(message)))
			return 1;
	}
	return 0;
}

static bool has_kdreg2(void *library, const char *help)
{
	struct link_map *map;

	return strstr(help, "kdreg2") && dlinfo(library, RTLD_DI_LINKMAP, &map) == 0 &&
	       !dl_iterate_phdr(lacks_kdreg2, map);
}

static bool can_use_userfaultfd(void *library)
{
	const int flags = omh_stock_version(library) >= FI_VERSION(2, 0) ? USER_MODE_ONLY : 0;
	const long fd = syscall(SYS_userfaultfd, O_CLOEXEC | flags);

	return fd >= 0 && close((int)fd) == 0;
}

static const char *chosen_name(void *library, const char *value, const char *help)
{
	static const char *const names[] = { "memhooks", "userfaultfd", "uffd", "kdreg2",
					     "disabled" };
	const char *by_default = NULL;

	for (size_t i = 0; i < sizeof(names) / sizeof(*names); i++) {
		char phrase[48];

		if (strcmp(value, names[i]) == 0)
			return names[i];
		/* A default that the build chose. Any other is "Userfaultfd" there, truly or not.
		 */
		snprintf(phrase, sizeof(phrase), " %s is the default", names[i]);
		if (strstr(help, phrase))
			by_default = names[i];
	}
	if (by_default)
		return by_default;
	return has_kdreg2(library, help) ? "kdreg2" : USUAL_MONITOR;
}

enum omh_stock_monitor omh_stock_monitor(void *library)
{
	const char *name = "";
	char help[HELP_SIZE];

	read_help(library, "FI_MR_CACHE_MONITOR", help);
	read_setting(library, "mr_cache_monitor", &name);
	name = chosen_name(library, name, help);
	/* A release that knows no kdreg2 ignores the name. */
	if (strcmp(name, "kdreg2") == 0 && !strstr(help, "kdreg2"))
		name = USUAL_MONITOR;
	if (strcmp(name, "memhooks") == 0)
		return OMH_STOCK_MEMHOOKS;
	if (strcmp(name, "kdreg2") == 0)
		return has_kdreg2(library, help) ? OMH_STOCK_KDREG2 : OMH_STOCK_NONE;
	return strcmp(name, "disabled") != 0 && can_use_userfaultfd(library) ? OMH_STOCK_USERFAULTFD
									     : OMH_STOCK_NONE;
}

bool omh_stock_offers_opx(void *library)
{
	__typeof__(fi_dupinfo) *copy = FUNCTION(library, fi_dupinfo);
	__typeof__(fi_getinfo) *get = FUNCTION(library, fi_getinfo);
	__typeof__(fi_freeinfo) *discard = FUNCTION(library, fi_freeinfo);
	struct fi_info *hints = copy && get && discard ? copy(NULL) : NULL, *found = NULL;
	bool offered;

	if (!hints)
		return true;
	/* Accept whatever it demands. The two lowest bits of mr_mode are an older scheme. */
	hints->mode = UINT64_MAX;
	hints->domain_attr->mode = UINT64_MAX;
	hints->domain_attr->mr_mode = ~3;
	hints->fabric_attr->prov_name = "opx";
	offered = get(FI_VERSION(1, 14), NULL, NULL, 0, hints, &found) == 0;
	hints->fabric_attr->prov_name = NULL;
	discard(hints);
	discard(found);
	return offered;
}
