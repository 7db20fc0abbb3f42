/*
 * unopened LIBRARY: with that vendor's real library loaded, uses a host cache and omh_device_of.
 * It prints whether that initialised the runtime, and what an open then gives.
 */
#include <dlfcn.h>
#include <err.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "opal_memhooks_device.h"
#include "opal_memhooks_null.h"

/* CUDA_ERROR_NOT_INITIALIZED and ZE_RESULT_ERROR_UNINITIALIZED. */
static bool is_asleep(void *library, bool is_cuda)
{
	int (*const count)(unsigned *, void *) =
		dlsym(library, is_cuda ? "cuDeviceGetCount" : "zeDriverGet");

	return count(&(unsigned){ 0 }, NULL) == (is_cuda ? 3 : 0x78000001);
}

int main(int argc, char **argv)
{
	const struct omh_cache_attr attr = { .size = sizeof(attr),
					     .registrar = omh_null_registrar() };
	const size_t size = 100000;
	char *buffer = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	const struct omh_device *device;
	struct omh_cache *cache;
	struct omh_ref *ref;
	void *library;

	if (omh_init() || omh_cache_create(&attr, &cache))
		errx(EXIT_FAILURE, "%s", omh_last_error());
	if (argc != 2 || !(library = dlopen(argv[1], RTLD_NOW)))
		errx(EXIT_FAILURE, "cannot load the runtime: %s", dlerror());
	/* Beside NVIDIA's library, host memory is cached only where userfaultfd is allowed. */
	if (omh_cache_get(cache, buffer, size, 0, &ref) ||
	    (omh_support() & OMH_SUPPORT_RELEASE &&
	     omh_cache_lookup(cache, buffer, size, 0, &ref)) ||
	    omh_device_of(buffer, &device) || device)
		errx(EXIT_FAILURE, "host memory was not cached as such: %s", omh_last_error());
	const bool is_cuda = strstr(argv[1], "cuda");

	printf("%s; ", is_asleep(library, is_cuda) ? "asleep" : "initialised");
	const int error = (is_cuda ? omh_cuda_open : omh_ze_open)(0, &device);

	printf("%d: %s\n", error, error ? omh_last_error() : device->name);
	return EXIT_SUCCESS;
}
