/* For the tests of a bundled registrar that takes device memory. */
#ifndef TEST_REGISTRARS_BUNDLED_H
#define TEST_REGISTRARS_BUNDLED_H

#include "suite.h"

/* Calls reg_with as the cache of a device does. fd is a dma-buf, or -1 for peer memory. */
#define DEVICE_ADDRESS ((void *)0x7000200000)
enum {
	DEVICE_LENGTH = 128 << 10,
	DEVICE_OFFSET = 64 << 10
};
static inline int reg_device(const struct omh_registrar *registrar, const char *name, int fd,
			     void **key)
{
	const struct omh_device device = { .size = sizeof(device), .name = name };
	const struct omh_registration what = { .size = sizeof(what),
					       .addr = DEVICE_ADDRESS,
					       .length = DEVICE_LENGTH,
					       .access = OMH_ACCESS_REMOTE_WRITE,
					       .dmabuf_fd = fd,
					       .dmabuf_offset = DEVICE_OFFSET,
					       .device = &device };

	return registrar->reg_with(registrar->context, &what, key);
}

#endif
