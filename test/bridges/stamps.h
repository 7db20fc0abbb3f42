/* Buffers whose releases are counted. One thread releases each. */
#ifndef TEST_BRIDGES_STAMPS_H
#define TEST_BRIDGES_STAMPS_H

#include "runtime.h"

#define STAMPED_BUFFERS 8

extern struct stamped {
	char *addr;
	_Atomic uint32_t releases_begun, releases_ended;
} stamped[STAMPED_BUFFERS];

/* If set, it is called just after the pages have been pinned. */
extern void (*after_pinning)(char *addr);

#endif
