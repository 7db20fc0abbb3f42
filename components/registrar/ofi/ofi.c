/*
 * The libfabric registrar: a registration is a memory region, made in the way that the domain's
 * mr_mode asks. It is as thread-safe as its domain.
 */
#include <fcntl.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdlib.h>
#include <unistd.h>

#include <rdma/fi_errno.h>

#include "abi.h"
#include "components/registrar/copy.h"
#include "components/registrar/refusal.h"
#include "opal_memhooks_ofi.h"

#define KEY_ATTEMPTS (1 << 16)

struct omh_ofi {
	struct omh_registrar registrar;
	struct fid_domain *domain;
	struct fid_ep *endpoint; /* NULL unless regions must be bound to it */
	bool virtual_addresses, takes_devices, over_verbs;
	uint64_t key_mask; /* zero if the provider chooses the keys */
	_Atomic uint64_t next_key;
};

struct region {
	struct fid_mr *mr;
	uintptr_t origin; /* the address that peers know as 0 */
	int dmabuf;	  /* our copy of the descriptor, or -1 */
};

static uint64_t fabric_access(unsigned access)
{
	uint64_t rights = FI_SEND | FI_WRITE;

	if (access & OMH_ACCESS_LOCAL_WRITE)
		rights |= FI_RECV | FI_READ;
	if (access & (OMH_ACCESS_REMOTE_WRITE | OMH_ACCESS_REMOTE_ATOMIC))
		rights |= FI_REMOTE_WRITE;
	if (access & (OMH_ACCESS_REMOTE_READ | OMH_ACCESS_REMOTE_ATOMIC))
		rights |= FI_REMOTE_READ;
	return rights;
}

/* libfabric wants the runtime and the ordinal, which a device's name gives, as in "cuda:1". A GPU
 * of any Level Zero driver but the first is "ze:DRIVER.DEVICE". */
static int describe_device(const struct omh_ofi *ofi, const char *name, struct fi_mr_attr *attr)
{
	static const char *const runtimes[] = {
		[OFI_HMEM_CUDA] = "cuda:", [OFI_HMEM_ROCR] = "rocm:", [OFI_HMEM_ZE] = "ze:"
	};

	if (!ofi->takes_devices)
		return omh_set_error(-ENOTSUP,
				     "the libfabric domain cannot reach the memory of %s (ask "
				     "fi_getinfo for FI_HMEM)",
				     name);
	for (unsigned i = OFI_HMEM_CUDA; name && i <= OFI_HMEM_ZE; i++) {
		char *rest;

		if (strncmp(name, runtimes[i], strlen(runtimes[i])) != 0)
			continue;
		unsigned long number = strtoul(name + strlen(runtimes[i]), &rest, 10);

		if (i == OFI_HMEM_ZE && *rest == '.')
			number = number << OFI_ZE_DRIVER_SHIFT | strtoul(rest + 1, NULL, 10);
		attr->iface = (enum fi_hmem_iface)i;
		/* Every runtime's member of this union is the same int. */
		attr->device.cuda = (int)number;
		return 0;
	}
	return omh_set_error(-ENOTSUP,
			     "libfabric has no interface for %s: the devices that it can be told "
			     "of are cuda:N, rocm:N and ze:N",
			     name);
}

static int register_once(struct fid_domain *domain, const struct omh_registration *what,
			 union ofi_mr_attr *attr, struct region *region)
{
	const struct iovec range = { what->addr, what->length };
	const struct ofi_dmabuf dmabuf = { region->dmabuf >= 0 ? region->dmabuf : what->dmabuf_fd,
					   what->dmabuf_offset, what->length,
					   (uintptr_t)what->addr - what->dmabuf_offset };
	int error;

	if (!what->device)
		return fi_mr_reg(domain, what->addr, what->length, attr->known.access, 0,
				 attr->known.requested_key, 0, &region->mr, NULL);
	attr->known.mr_iov = dmabuf.fd >= 0 ? (const void *)&dmabuf : &range;
	error = fi_mr_regattr(domain, &attr->known, dmabuf.fd >= 0 ? OFI_MR_DMABUF : 0,
			      &region->mr);
	attr->known.mr_iov = NULL;
	return error;
}

/* A key may be taken by the program's own regions, or by ours once the counter has wrapped. */
static int register_with_free_key(struct omh_ofi *ofi, const struct omh_registration *what,
				  union ofi_mr_attr *attr, struct region *region)
{
	uint64_t attempts = 0;
	int error;

	do {
		attr->known.requested_key = ++ofi->next_key & ofi->key_mask;
		error = register_once(ofi->domain, what, attr, region);
	} while (error == -FI_ENOKEY && attempts < ofi->key_mask && ++attempts < KEY_ATTEMPTS);
	return error;
}

static void free_region(struct region *region)
{
	if (region->dmabuf >= 0)
		close(region->dmabuf);
	free(region);
}

static int refuse_region(const struct omh_ofi *ofi, int error, const struct omh_registration *what)
{
	if (error == -FI_ENOKEY)
		return omh_set_error(-ENOSPC, "libfabric has no free key for a region");
	if (error <= -FI_ERRNO_OFFSET)
		return omh_set_error(-EIO, "libfabric cannot register %zu KiB at %p: %s",
				     what->length / 1024, what->addr, fi_strerror(-error));
	if (what->device)
		return refuse_device(error, "libfabric", what);
	if (ofi->over_verbs)
		return refuse_verbs_pin(error, "libfabric", what->addr, what->length);
	return refuse_pin(error, "libfabric", what->addr, what->length);
}

static int register_pages(void *context, const struct omh_registration *what, void **key)
{
	struct omh_ofi *ofi = context;
	union ofi_mr_attr attr = { .room = { 0 } };
	int error = what->device ? describe_device(ofi, what->device->name, &attr.known) : 0;

	if (error)
		return error;
	struct region *region = malloc(sizeof(*region));

	if (!region)
		return omh_set_error(-ENOMEM, "there is no memory to record a libfabric region");
	*region = (struct region){ .dmabuf = -1 };
	/* The cache closes its descriptor when we return. libibverbs has done with it by then, but
	 * another provider, such as opx, may use it for as long as the region lasts. */
	if (what->device && what->dmabuf_fd >= 0 && !ofi->over_verbs &&
	    (region->dmabuf = fcntl(what->dmabuf_fd, F_DUPFD_CLOEXEC, 0)) < 0) {
		free(region);
		return omh_set_error(
			-EMFILE,
			"no descriptor is free for a libfabric region's dma-buf (raise ulimit -n)");
	}
	attr.known.iov_count = 1;
	attr.known.access = fabric_access(what->access);
	error = register_with_free_key(ofi, what, &attr, region);
	if (!error && ofi->endpoint) {
		error = fi_mr_bind(region->mr, &ofi->endpoint->fid, 0);
		if (!error)
			error = fi_mr_enable(region->mr);
		if (error)
			fi_close(&region->mr->fid);
	}
	if (error) {
		free_region(region);
		return refuse_region(ofi, error, what);
	}
	region->origin = ofi->virtual_addresses ? 0 : (uintptr_t)what->addr;
	*key = region;
	return 0;
}

static int ofi_reg(void *context, void *addr, size_t length, unsigned access, void **key)
{
	const struct omh_registration what = { sizeof(what), addr, length, access,
					       .dmabuf_fd = -1 };

	return register_pages(context, &what, key);
}

static int ofi_reg_with(void *context, const struct omh_registration *what, void **key)
{
	if (has_another_reg(what->registrar, ofi_reg, ofi_reg_with))
		return what->registrar->reg(context, what->addr, what->length, what->access, key);
	return register_pages(context, what, key);
}

static void ofi_dereg(void *context, void *key)
{
	(void)context;
	fi_close(&omh_ofi_mr(key)->fid);
	free_region(key);
}

/* A layered provider is named as in "verbs;ofi_rxm". */
static bool is_over_verbs(const struct fi_info *info)
{
	const char *name = info->fabric_attr ? info->fabric_attr->prov_name : NULL;

	return name && (strstr(name, "verbs") || strstr(name, "efa") || strstr(name, "psm3"));
}

/* Under any other threading model the program serialises the domain, with a lock that we lack. */
static uint64_t registrar_flags(const struct fi_info *info)
{
	uint64_t flags = 0;

	if (info->domain_attr->threading == FI_THREAD_SAFE)
		flags = OMH_REGISTRAR_DEREG_ANYWHERE |
			(is_over_verbs(info) ? OMH_REGISTRAR_DONTFORK : 0);
	if (info->caps & FI_HMEM && fi_version() >= FI_VERSION(1, 20))
		flags |= OMH_REGISTRAR_DMABUF;
	return flags;
}

int omh_ofi_open(struct fid_domain *domain, const struct fi_info *info, struct fid_ep *endpoint,
		 struct omh_ofi **result)
{
	if (!domain || !info || !info->domain_attr || !result)
		return omh_set_error(-EINVAL, "omh_ofi_open needs a domain, its fi_info and a "
					      "place for the handle");
	int mode = info->domain_attr->mr_mode;
	size_t key_size = info->domain_attr->mr_key_size;

	if (mode == OFI_MR_BASIC)
		mode = FI_MR_VIRT_ADDR | FI_MR_PROV_KEY;
	if (mode & (FI_MR_RAW | FI_MR_MMU_NOTIFY))
		return omh_set_error(-ENOTSUP, "the domain needs FI_MR_RAW or FI_MR_MMU_NOTIFY "
					       "(offer only OMH_OFI_MR_MODE to fi_getinfo)");
	if (mode & FI_MR_ENDPOINT && !endpoint)
		return omh_set_error(-EINVAL, "the domain binds regions to an endpoint "
					      "(FI_MR_ENDPOINT): give one to omh_ofi_open");
	struct omh_ofi *ofi = malloc(sizeof(*ofi));
	uint64_t key_mask = key_size && key_size < 8 ? (1ull << 8 * key_size) - 1 : UINT64_MAX;

	if (!ofi)
		return omh_set_error(-ENOMEM, "there is no memory for a libfabric registrar");
	*ofi = (struct omh_ofi){
		.registrar = { .size = sizeof(struct omh_registrar),
			       .reg = ofi_reg,
			       .dereg = ofi_dereg,
			       .context = ofi,
			       .reg_with = ofi_reg_with,
			       .flags = registrar_flags(info) },
		.domain = domain,
		.endpoint = mode & FI_MR_ENDPOINT ? endpoint : NULL,
		.virtual_addresses = mode & FI_MR_VIRT_ADDR,
		.takes_devices = info->caps & FI_HMEM,
		.over_verbs = is_over_verbs(info),
		.key_mask = mode & FI_MR_PROV_KEY ? 0 : key_mask,
	};
	*result = ofi;
	return 0;
}

void omh_ofi_close(struct omh_ofi *ofi)
{
	free(ofi);
}

const struct omh_registrar *omh_ofi_registrar(struct omh_ofi *ofi)
{
	return ofi ? &ofi->registrar : NULL;
}

struct fid_mr *omh_ofi_mr(const void *key)
{
	return ((const struct region *)key)->mr;
}

void *omh_ofi_descriptor(const void *key)
{
	return fi_mr_desc(omh_ofi_mr(key));
}

uint64_t omh_ofi_remote_key(const void *key)
{
	return fi_mr_key(omh_ofi_mr(key));
}

uint64_t omh_ofi_remote_address(const void *key, const void *addr)
{
	return (uintptr_t)addr - ((const struct region *)key)->origin;
}
