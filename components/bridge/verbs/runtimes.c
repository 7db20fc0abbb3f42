/*
 * Turns a runtime's own cache off where feeding it cannot be safe: in strict mode, and in libfabric
 * 2.6. This is done in the process, just before the runtime reads its variables, because they
 * depend on its version, and UCX warns of one that no device of the host has read.
 */
#include "runtimes.h"

#include <dlfcn.h>
#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "components/bridge/job/bridge.h"
#include "next.h"

#define LIBFABRIC_2_6 (2u << 16 | 6u)
#define UCS_ERR_UNSUPPORTED (-22)

static bool strict;

static bool variable_is(const char *name, const char *value)
{
	const char *text = getenv(name);

	return text && strcmp(text, value) == 0;
}

/* Until 1.16, the verbs and knem transports each have a cache of their own. */
static bool ucx_is_old(void)
{
	void (*get_version)(unsigned *, unsigned *, unsigned *) =
		omh_bridge_symbol("libucp", "ucp_get_version");
	unsigned major = 0, minor = 0, release;

	if (get_version)
		get_version(&major, &minor, &release);
	return major == 1 && minor < 16;
}

bool verbs_ucx_cache_is_off(void)
{
	bool on = true;

	omh_bridge_switch("UCX_RCACHE_ENABLE", &on);
	return !on && (!ucx_is_old() || variable_is("UCX_IB_REG_METHODS", "direct"));
}

int ucp_config_read(const char *prefix, const char *file, void **config);
int ucp_config_read(const char *prefix, const char *file, void **config)
{
	__typeof__(ucp_config_read) *next = omh_bridge_next_symbol("libucp", "ucp_config_read");

	if (strict && !verbs_ucx_cache_is_off()) {
		setenv("UCX_RCACHE_ENABLE", "n", 1);
		if (ucx_is_old() && access("/dev/infiniband", F_OK) == 0)
			setenv("UCX_IB_REG_METHODS", "direct", 1);
		if (ucx_is_old() && access("/dev/knem", F_OK) == 0)
			setenv("UCX_KNEM_RCACHE", "n", 1);
	}
	return next ? next(prefix, file, config) : UCS_ERR_UNSUPPORTED;
}

bool verbs_libfabric_cache_is_off(void)
{
	return variable_is("FI_MR_CACHE_MONITOR", "disabled") ||
	       variable_is("FI_MR_CACHE_MAX_COUNT", "0");
}

/* Not FI_MR_CACHE_MAX_COUNT=0: the shm provider then fails in a job that has a GPU. */
static void turn_libfabric_cache_off(void)
{
	setenv("FI_MR_CACHE_MONITOR", "disabled", 1);
	setenv("FI_EFA_MR_CACHE_ENABLE", "0", 1); /* or efa refuses to run with no monitor */
}

/* Slingshot and Omni-Path do not register through verbs, and would be left with no cache. */
static bool fabric_is_verbs(void)
{
	return access("/dev/infiniband", F_OK) == 0 && access("/sys/class/cxi", F_OK) != 0 &&
	       access("/sys/class/hfi1", F_OK) != 0;
}

static int getinfo(const char *symbol_version, uint32_t version, const char *node,
		   const char *service, uint64_t flags, const void *hints, void **info)
{
	int (*next)(uint32_t, const char *, const char *, uint64_t, const void *, void **);
	uint32_t (*loaded_version)(void) = omh_bridge_symbol("libfabric", "fi_version");
	char path[PATH_MAX];

	if (!loaded_version || !omh_bridge_locate("libfabric", path))
		return -ENOSYS;
	next = dlvsym(dlopen(path, RTLD_LAZY | RTLD_NOLOAD), "fi_getinfo", symbol_version);
	/* Open MPI gives libfabric a monitor of its own, which our Open MPI components feed. */
	if (loaded_version() >= LIBFABRIC_2_6 && !getenv("FI_MR_CACHE_MONITOR") &&
	    !omh_bridge_locate("libopen-pal", path) && fabric_is_verbs())
		turn_libfabric_cache_off();
	return next ? next(version, node, service, flags, hints, info) : -ENOSYS;
}

/* The versions differ only in the structs, so each is passed to its own counterpart. */
#define GETINFO(minor)                                                                             \
	int verbs_getinfo_##minor(uint32_t version, const char *node, const char *service,         \
				  uint64_t flags, const void *hints, void **info)                  \
	{                                                                                          \
		return getinfo("FABRIC_1." #minor, version, node, service, flags, hints, info);    \
	}                                                                                          \
	__asm__(".symver verbs_getinfo_" #minor ", fi_getinfo@FABRIC_1." #minor)
GETINFO(3);
GETINFO(7);
GETINFO(8);
GETINFO(9);

/* libfabric has several ways in, and takes its variables from whichever is first. */
__attribute__((constructor)) static void read_mode(void)
{
	omh_bridge_switch("OMH_STRICT", &strict);
	if (strict)
		turn_libfabric_cache_off();
}
