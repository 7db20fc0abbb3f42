/*
 * libfabric's cache, in two domains of its verbs provider over adapter.c. With FABRIC_HOST=early or
 * late, the program imports a monitor of its own before or after it opens the fabric, as Open MPI
 * does.
 */
#include <errno.h>
#include <string.h>

#include <rdma/fi_domain.h>
#include <rdma/fi_ext.h>

#include "adapter.h"
#include "opal_memhooks_libfabric.h"
#include "runtime.h"

static struct fi_info *info;
static struct fid_fabric *fabric;
static struct fid_domain *domains[CACHES];
static bool attached;
/* With FABRIC_SERIAL=1, one thread at a time uses a domain. 2.6 corrupts its cache otherwise. */
static bool is_serial;
static pthread_mutex_t locks[CACHES] = { PTHREAD_MUTEX_INITIALIZER, PTHREAD_MUTEX_INITIALIZER };

static void pin(struct ibv_mr *mr)
{
	mr->lkey = mr->rkey = on_registration(mr->addr);
	pinned++;
}

static void unpin(struct ibv_mr *mr)
{
	(void)mr;
	pinned--;
}

uint32_t runtime_stamp(void *handle)
{
	return (uint32_t)fi_mr_key(handle);
}

/* The host's monitor sees no release at all. */
static int host_starts;
static struct fid_mem_monitor host;

static int host_start(struct fid_mem_monitor *monitor)
{
	CHECK(monitor == &host);
	host_starts++;
	return 0;
}

static void host_stop(struct fid_mem_monitor *monitor)
{
	CHECK(monitor == &host);
}

static int host_subscribe(struct fid_mem_monitor *monitor, const void *addr, size_t length)
{
	CHECK(monitor == &host && addr && length);
	return 0;
}

static void host_unsubscribe(struct fid_mem_monitor *monitor, const void *addr, size_t length)
{
	host_subscribe(monitor, addr, length);
}

static bool host_valid(struct fid_mem_monitor *monitor, const void *addr, size_t length)
{
	return host_subscribe(monitor, addr, length) == 0;
}

static void import_host_if(const char *when)
{
	static struct fi_ops_mem_monitor ops = { sizeof(ops),	 host_start,	   host_stop,
						 host_subscribe, host_unsubscribe, host_valid };
	const char *wanted = getenv("FABRIC_HOST");
	struct fid *cache;

	if (!wanted || strcmp(wanted, when) != 0)
		return;
	host = (struct fid_mem_monitor){ .fid.fclass = FI_CLASS_MEM_MONITOR, .export_ops = &ops };
	CHECK(fi_open(FI_VERSION(1, 13), "mr_cache", NULL, 0, 0, &cache, NULL) == 0);
	CHECK(fi_import_fid(cache, &host.fid, 0) == 0 && fi_close(cache) == 0);
}

int runtime_attach(void)
{
	int error = omh_libfabric_attach();

	attached = !error;
	return error ? error : omh_libfabric_attach();
}

bool runtime_open(void)
{
	struct fi_info *hints = fi_allocinfo();

	is_serial = getenv("FABRIC_SERIAL");
	adapter_pin = pin;
	adapter_unpin = unpin;
	CHECK(hints && (hints->fabric_attr->prov_name = strdup("verbs")));
	hints->domain_attr->mr_mode =
		FI_MR_LOCAL | FI_MR_VIRT_ADDR | FI_MR_ALLOCATED | FI_MR_PROV_KEY;
	hints->domain_attr->threading = FI_THREAD_SAFE;
	hints->ep_attr->type = FI_EP_DGRAM;
	hints->mode = FI_MSG_PREFIX;
	CHECK(fi_getinfo(FI_VERSION(1, 14), NULL, NULL, 0, hints, &info) == 0);
	fi_freeinfo(hints);
	import_host_if("early");
	CHECK(fi_fabric(info->fabric_attr, &fabric, NULL) == 0);
	import_host_if("late");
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
	CHECK(!host.export_ops || (host_starts == 1 && fi_close(&host.fid) == 0));
	CHECK(!attached || omh_libfabric_detach() == 0);
}

void *runtime_get(int cache, void *addr, size_t length)
{
	struct fid_mr *region;

	CHECK(!is_serial || pthread_mutex_lock(&locks[cache]) == 0);
	CHECK(fi_mr_reg(domains[cache], addr, length, FI_REMOTE_READ | FI_REMOTE_WRITE, 0, 0, 0,
			&region, NULL) == 0);
	CHECK(!is_serial || pthread_mutex_unlock(&locks[cache]) == 0);
	return region;
}

void runtime_put(int cache, void *handle)
{
	(void)cache;
	CHECK(fi_close(handle) == 0);
}
