/* A cache in the device route table. One program has each, and column.c runs it. */
#ifndef COLUMN_H
#define COLUMN_H

#include "adapter.h"
#include "contrib/routes/devices/device_routes.h"

/* variant is the program's second argument. */
bool column_start(const struct omh_gpu *gpu, const struct omh_registrar *registrar,
		  const char *variant);
/* A get and a put, which gives what transfer made of the key, or 0. */
uint64_t column_use(void *addr, size_t length, uint64_t (*transfer)(const void *key));

#endif
