/* Loads, initialises, finalises and closes the library over and over, while threads unmap. */
#include <dlfcn.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include <opal_memhooks.h>

#define CALL(name, ...) ((__typeof__(name) *)dlsym(library, #name))(__VA_ARGS__)

static _Atomic long events;

static void *unmap_for_ever(void *arg)
{
	for (;;)
		if (munmap(mmap(NULL, 8192, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), 8192))
			abort();
	return arg;
}

static void count(void *addr, size_t length, unsigned flags, void *arg)
{
	events += (addr || length || flags) && !arg;
}

int main(void)
{
	pthread_t thread;

	alarm(240);
	for (int i = 0; i < 2; i++)
		pthread_create(&thread, NULL, unmap_for_ever, NULL);
	for (int round = 0; round < 100; round++) {
		void *library = dlopen(LIBRARY, RTLD_LAZY);
		long before = events;

		if (!library) {
			printf("%s\n", dlerror());
			return access(LIBRARY, F_OK) ? 77 : 1;
		}
		if (CALL(omh_init, ) || CALL(omh_release_subscribe, count, NULL))
			return 1;
		if (!(CALL(omh_support, ) & OMH_SUPPORT_RELEASE)) {
			puts("SKIP: no memory component sees releases here");
			return round ? 1 : 77;
		}
		while (events == before)
			usleep(100);
		if (CALL(omh_finalize, ))
			return 1;
		before = events;
		dlclose(library);
		usleep(1000);
		if (events != before) {
			puts("a callback ran after omh_finalize");
			return 1;
		}
	}
	return 0;
}
