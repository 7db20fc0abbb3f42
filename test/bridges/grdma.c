/* Open MPI's grdma, created as a BTL does it. */
#include <mpi.h>
#include <opal/mca/rcache/base/base.h>

#include "runtime.h"

static mca_rcache_base_module_t *caches[CACHES];

static uint32_t *stamp_of(void *reg)
{
	return (void *)((char *)reg + mca_rcache_base_registration_t_class.cls_sizeof);
}

uint32_t runtime_stamp(void *handle)
{
	return *stamp_of(handle);
}

static int count(void *data, void *base, size_t size, mca_rcache_base_registration_t *reg)
{
	(void)data, (void)size;
	*stamp_of(reg) = on_registration(base);
	return OPAL_SUCCESS;
}

static int forget(void *data, mca_rcache_base_registration_t *reg)
{
	(void)data, (void)reg;
	return OPAL_SUCCESS;
}

int runtime_attach(void)
{
	return -ENOSYS;
}

bool runtime_open(void)
{
	static char names[CACHES][8] = { "first", "second" };
	bool one_name = getenv("GRDMA_ONE_NAME");
	/* About that of the ofi BTL, in whichever Open MPI this is linked with. */
	size_t size = mca_rcache_base_registration_t_class.cls_sizeof + 40;
	int provided;

	MPI_Init_thread(NULL, NULL, MPI_THREAD_MULTIPLE, &provided);
	CHECK(provided == MPI_THREAD_MULTIPLE);
	for (int i = 0; i < CACHES; i++) {
		mca_rcache_base_resources_t resources = { names[one_name ? 0 : i], NULL, size,
							  count, forget };

		caches[i] = mca_rcache_base_module_create("grdma", NULL, &resources);
		CHECK(caches[i]);
	}
	return true;
}

void runtime_close(void)
{
	for (int i = 0; i < CACHES; i++)
		mca_rcache_base_module_destroy(caches[i]);
	MPI_Finalize();
}

void *runtime_get(int cache, void *addr, size_t length)
{
	mca_rcache_base_registration_t *reg;

	CHECK(caches[cache]->rcache_register(caches[cache], addr, length, 0, MCA_RCACHE_ACCESS_ANY,
					     &reg) == OPAL_SUCCESS);
	return reg;
}

void runtime_put(int cache, void *handle)
{
	CHECK(caches[cache]->rcache_deregister(caches[cache], handle) == OPAL_SUCCESS);
}
