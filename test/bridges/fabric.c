/* libfabric's cache, in two domains of the provider that FI_PROVIDER names. */
#include <errno.h>

#include <rdma/fi_domain.h>

#include "opal_memhooks_libfabric.h"
#include "runtime.h"

static struct fi_info *info;
static struct fid_fabric *fabric;
static struct fid_domain *domains[CACHES];
static bool attached;

int runtime_attach(void)
{
	int error = omh_libfabric_attach();

	attached = !error;
	return error ? error : omh_libfabric_attach();
}

bool runtime_open(void)
{
	struct fi_info *hints = fi_allocinfo();

	CHECK(hints && getenv("FI_PROVIDER"));
	hints->domain_attr->mr_mode =
		FI_MR_LOCAL | FI_MR_VIRT_ADDR | FI_MR_ALLOCATED | FI_MR_PROV_KEY;
	hints->domain_attr->threading = FI_THREAD_SAFE;
	hints->caps = FI_RMA;
	hints->mode = FI_RX_CQ_DATA;
	CHECK(fi_getinfo(FI_VERSION(1, 14), NULL, NULL, 0, hints, &info) == 0);
	fi_freeinfo(hints);
	CHECK(fi_fabric(info->fabric_attr, &fabric, NULL) == 0);
	for (int i = 0; i < CACHES; i++)
		CHECK(fi_domain(fabric, info, &domains[i], NULL) == 0);
	return true;
}

void runtime_close(void)
{
	CHECK(!attached || omh_libfabric_detach() == -EBUSY);
	for (int i = 0; i < CACHES; i++)
		CHECK(fi_close(&domains[i]->fid) == 0);
	CHECK(fi_close(&fabric->fid) == 0);
	fi_freeinfo(info);
	CHECK(!attached || omh_libfabric_detach() == 0);
}

void *runtime_get(int cache, void *addr, size_t length)
{
	struct fid_mr *region;

	CHECK(fi_mr_reg(domains[cache], addr, length, FI_REMOTE_READ | FI_REMOTE_WRITE, 0, 0, 0,
			&region, NULL) == 0);
	return region;
}

void runtime_put(int cache, void *handle)
{
	(void)cache;
	CHECK(fi_close(handle) == 0);
}
