/* Questions to the copy of libfabric that is loaded, about what it does without us. */
#ifndef OMH_BRIDGE_LIBFABRIC_STOCK_H
#define OMH_BRIDGE_LIBFABRIC_STOCK_H

#include <stdbool.h>
#include <stdint.h>

enum omh_stock_monitor {
	OMH_STOCK_NONE, /* it is disabled, or cannot start: no host memory is cached */
	OMH_STOCK_MEMHOOKS,
	OMH_STOCK_USERFAULTFD,
	OMH_STOCK_KDREG2, /* a kernel module, which sees every release */
};

/* In each, library is a handle from dlopen. */
uint32_t omh_stock_version(void *library);
/* The monitor that a cache gets unless one is imported. */
enum omh_stock_monitor omh_stock_monitor(void *library);
/* Whether FI_MR_CACHE_MAX_COUNT is 0. */
bool omh_stock_keeps_nothing(void *library);
/* Whether the opx provider has a device here, and whether it is set to cache. */
bool omh_stock_offers_opx(void *library);
bool omh_stock_opx_caches(void *library);

#endif
