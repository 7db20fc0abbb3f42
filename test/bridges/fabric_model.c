/*
 * A model of libfabric 1.x with a provider that caches, since no provider does without a device.
 * What matters is kept: one lock for all domains, held across every call to the monitor and across
 * a release by malloc, and evictions of which the monitor is not told.
 */
#include <pthread.h>
#include <string.h>

#include <rdma/fi_domain.h>
#include <rdma/fi_ext.h>

#include "runtime.h"

#define ENTRIES 64

struct domain {
	struct fid_domain fid;
	struct entry {
		const char *start, *end;
	} entries[ENTRIES];
	size_t next;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct fid_mem_monitor *monitor;
static struct domain domains[CACHES];
static int open_domains;

uint32_t fi_version(void)
{
	return getenv("MODEL_IS_OLD") ? FI_VERSION(1, 13) : FI_VERSION(1, 17);
}

static void notify(struct fid_mem_monitor *from, const void *addr, size_t length)
{
	CHECK(from == monitor);
	pthread_mutex_lock(&lock);
	for (struct domain *domain = domains; domain < domains + CACHES; domain++)
		for (struct entry *entry = domain->entries; entry < domain->entries + ENTRIES;
		     entry++)
			if (entry->start < (const char *)addr + length &&
			    (const char *)addr < entry->end)
				*entry = (struct entry){ 0 };
	pthread_mutex_unlock(&lock);
}

bool model_holds(const void *addr)
{
	bool held = false;

	pthread_mutex_lock(&lock);
	for (size_t i = 0; i < ENTRIES; i++)
		held |= domains[0].entries[i].start == addr;
	pthread_mutex_unlock(&lock);
	return held;
}

static int close_fid(struct fid *fid)
{
	if (fid->fclass == FI_CLASS_MEM_MONITOR)
		monitor = NULL;
	if (fid->fclass == FI_CLASS_DOMAIN && --open_domains == 0 && monitor)
		monitor->export_ops->stop(monitor);
	return 0;
}

static int import(struct fid *cache, struct fid *fid, uint64_t flags)
{
	static struct fi_ops_mem_notify ops = { sizeof(ops), notify };

	if (monitor || open_domains || flags)
		return -FI_EBUSY;
	monitor = (struct fid_mem_monitor *)fid;
	monitor->fid.ops = cache->ops;
	monitor->import_ops = &ops;
	return 0;
}

static struct fi_ops fid_ops = { .size = sizeof(fid_ops), .close = close_fid, .bind = import };

static bool look_up(struct domain *domain, const char *start, const char *end)
{
	for (struct entry *entry = domain->entries; entry < domain->entries + ENTRIES; entry++) {
		if (entry->start <= start && end <= entry->end &&
		    monitor->export_ops->valid(monitor, entry->start,
					       (size_t)(entry->end - entry->start)))
			return true;
		if (entry->start < end && start < entry->end)
			*entry = (struct entry){ 0 };
	}
	return false;
}

static int reg(struct fid *fid, const void *addr, size_t length, uint64_t access, uint64_t offset,
	       uint64_t key, uint64_t flags, struct fid_mr **region, void *context)
{
	static struct fid_mr any = { .fid.ops = &fid_ops };
	struct domain *domain = (struct domain *)fid;
	const struct entry entry = { addr, (const char *)addr + length };

	(void)access, (void)offset, (void)key, (void)flags, (void)context;
	pthread_mutex_lock(&lock);
	if (!monitor || !look_up(domain, entry.start, entry.end)) {
		/* Too large for the heap, so it is mapped and unmapped. */
		void *volatile block = domain->next % 1024 < ENTRIES ? malloc(64 << 20) : NULL;

		free(block);
		registrations++;
		if (monitor && monitor->export_ops->subscribe(monitor, addr, length) == 0)
			domain->entries[domain->next++ % ENTRIES] = entry;
	}
	pthread_mutex_unlock(&lock);
	*region = &any;
	return 0;
}

static int open_domain(struct fid_fabric *fabric, struct fi_info *info, struct fid_domain **domain,
		       void *context)
{
	static struct fi_ops_mr ops = { .size = sizeof(ops), .reg = reg };

	(void)fabric, (void)info, (void)context;
	*domain = &domains[open_domains].fid;
	**domain = (struct fid_domain){ .fid = { FI_CLASS_DOMAIN, NULL, &fid_ops }, .mr = &ops };
	return open_domains++ == 0 && monitor ? monitor->export_ops->start(monitor) : 0;
}

int fi_fabric(struct fi_fabric_attr *attr, struct fid_fabric **fabric, void *context)
{
	static struct fi_ops_fabric ops = { .size = sizeof(ops), .domain = open_domain };
	static struct fid_fabric only = { .fid.ops = &fid_ops, .ops = &ops };

	(void)attr, (void)context;
	*fabric = &only;
	return 0;
}

int fi_open(uint32_t version, const char *name, void *attr, size_t attr_len, uint64_t flags,
	    struct fid **fid, void *context)
{
	static struct fid cache = { .ops = &fid_ops };

	(void)version, (void)attr, (void)attr_len, (void)flags, (void)context;
	*fid = &cache;
	return strcmp(name, "mr_cache") == 0 ? 0 : -FI_ENOSYS;
}

struct fi_info *fi_dupinfo(const struct fi_info *info)
{
	static struct fi_domain_attr attr;
	static struct fi_fabric_attr fabric;
	static struct fi_info only = { .domain_attr = &attr, .fabric_attr = &fabric };

	(void)info;
	return &only;
}

int fi_getinfo(uint32_t version, const char *node, const char *service, uint64_t flags,
	       const struct fi_info *hints, struct fi_info **info)
{
	(void)version, (void)node, (void)service, (void)flags;
	/* opx, which demands a mode of its users, is there only if the test says so. */
	if (hints->fabric_attr->prov_name &&
	    !(getenv("MODEL_HAS_OPX") && (hints->mode & FI_CONTEXT2)))
		return -FI_ENODATA;
	*info = fi_dupinfo(hints);
	return 0;
}

void fi_freeinfo(struct fi_info *info)
{
	(void)info;
}
