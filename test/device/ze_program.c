/*
 * ze_program STEP...: a program on the real Level Zero loader. It takes the steps in turn, and
 * prints on one line what they find.
 */
#include <dlfcn.h>
#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "components/device/ze/ze_api.h"
#include "opal_memhooks_device.h"
#include "vram.h"

enum {
	INIT_DRIVER_TYPE_DESC = 0x20021,
	GPUS = 1,
	NPUS = 2,
	DRIVERS = 4,
};

static void *loader;
#define CALL(name) ((__typeof__(omh_ze.name))dlsym(loader, #name))

static void init_drivers(uint32_t flags)
{
	int (*const call)(uint32_t *, void **, const struct ze_descriptor *) =
		dlsym(loader, "zeInitDrivers");
	const struct ze_descriptor what = { .kind = INIT_DRIVER_TYPE_DESC, .flags = flags };

	if (call(&(uint32_t){ DRIVERS }, (void *[DRIVERS]){ 0 }, &what))
		errx(EXIT_FAILURE, "zeInitDrivers failed");
}

/* As hwloc does. */
static void init_sensors(void)
{
	if (((int (*)(uint32_t))dlsym(loader, "zesInit"))(0))
		errx(EXIT_FAILURE, "zesInit failed");
}

static void count_drivers(void)
{
	uint32_t count = 0;

	if (CALL(zeInit)(0) || CALL(zeDriverGet)(&count, NULL))
		errx(EXIT_FAILURE, "zeInit or zeDriverGet failed");
	printf("%u drivers; ", count);
}

static void ask(const void *addr)
{
	const struct omh_device *device;

	if (omh_device_of(addr, &device))
		errx(EXIT_FAILURE, "%s", omh_last_error());
	printf("%s; ", device ? device->name : "host");
}

static void open_gpu(int ordinal)
{
	const struct omh_device *device;

	printf("%s; ", omh_ze_open(ordinal, &device) ? "no GPU" : device->name);
}

int main(int argc, char **argv)
{
	if (!(loader = dlopen("libze_loader.so.1", RTLD_NOW)))
		errx(EXIT_FAILURE, "%s", dlerror());
	for (int i = 1; i < argc; i++) {
		if (!strcmp(argv[i], "init-gpus"))
			init_drivers(GPUS);
		else if (!strcmp(argv[i], "init-npus"))
			init_drivers(NPUS);
		else if (!strcmp(argv[i], "init-sensors"))
			init_sensors();
		else if (!strcmp(argv[i], "init-all"))
			count_drivers();
		else if (!strcmp(argv[i], "ask-host"))
			ask(&loader);
		else if (!strcmp(argv[i], "ask-gpu"))
			ask(vram_allocate(VRAM_PLAIN, 4096, 1, NULL)->addr);
		else if (!strncmp(argv[i], "open-", strlen("open-")))
			open_gpu(argv[i][strlen("open-")] - '0');
		else
			errx(EXIT_FAILURE, "%s is no step", argv[i]);
	}
	printf("%u changes of who may trace\n", vram.ptracer_changes);
	return EXIT_SUCCESS;
}
