/*
 * The caches of two UCP contexts over TCP. From UCX 1.14, ucp_mem_map finds its region by the hit
 * that is inlined in libucp. Nothing is really registered, so only the closing line tells of
 * misses.
 */
#include <errno.h>
#include <ucp/api/ucp.h>

#include "runtime.h"

static ucp_context_h contexts[CACHES];

int runtime_attach(void)
{
	return -ENOSYS;
}

uint32_t runtime_stamp(void *handle)
{
	(void)handle;
	return 0;
}

bool runtime_open(void)
{
	const ucp_params_t params = {
		.field_mask = UCP_PARAM_FIELD_FEATURES | UCP_PARAM_FIELD_MT_WORKERS_SHARED,
		.features = UCP_FEATURE_RMA,
		.mt_workers_shared = 1,
	};

	for (int i = 0; i < CACHES; i++)
		CHECK(ucp_init(&params, NULL, &contexts[i]) == UCS_OK);
	return true;
}

void runtime_close(void)
{
	for (int i = 0; i < CACHES; i++)
		ucp_cleanup(contexts[i]);
}

void *runtime_get(int cache, void *addr, size_t length)
{
	const ucp_mem_map_params_t params = {
		.field_mask = UCP_MEM_MAP_PARAM_FIELD_ADDRESS | UCP_MEM_MAP_PARAM_FIELD_LENGTH,
		.address = addr,
		.length = length,
	};
	ucp_mem_h handle;

	CHECK(ucp_mem_map(contexts[cache], &params, &handle) == UCS_OK);
	return handle;
}

void runtime_put(int cache, void *handle)
{
	CHECK(ucp_mem_unmap(contexts[cache], handle) == UCS_OK);
}
