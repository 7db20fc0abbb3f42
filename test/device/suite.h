/* What the device tests that use Check share. Each test has a process, and so a fresh model. */
#ifndef TEST_DEVICE_SUITE_H
#define TEST_DEVICE_SUITE_H

#include <dlfcn.h>

#include "adapter.h"
#include "components/device/common/gpu.h"
#include "opal_memhooks_device.h"
#include "test/registrars/suite.h"

/* In the order of omh_vendors. */
enum {
	CUDA,
	ROCM,
	ZE
};

static inline void load(int vendor)
{
	load_model((const char *[]){ "models/.libs/libcuda.so.1",
				     "models/.libs/libhsa-runtime64.so.1",
				     "models/.libs/libze_loader.so.1" }[vendor]);
}

/* As a program does, with no add-on. */
static inline void initialise(int vendor)
{
	static const char *const calls[] = { "cuInit", "hsa_init", "zeInit" };
	void *library = dlopen(omh_vendors[vendor]->runtime->library, RTLD_NOW | RTLD_NOLOAD);

	ck_assert(!((int (*)(unsigned))dlsym(library, calls[vendor]))(0));
}

static inline void use(struct omh_cache *cache, const void *addr, size_t length)
{
	struct omh_ref *ref;

	ck_ok(omh_cache_get(cache, addr, length, 0, &ref));
	omh_cache_put(cache, ref);
}

/* Whether a use leaves a registration that the next would hit. */
static inline bool keeps(struct omh_cache *cache, const void *addr, size_t length)
{
	struct omh_ref *ref;

	use(cache, addr, length);
	if (omh_cache_lookup(cache, addr, length, 0, &ref))
		return false;
	omh_cache_put(cache, ref);
	return true;
}

#endif
