/* A registration is a libfabric memory region, made in the way that the domain's mr_mode asks. */
#include <stdatomic.h>
#include <stdbool.h>
#include <stdlib.h>

#include <rdma/fi_errno.h>

#include "components/registrar/refusal.h"
#include "opal_memhooks_ofi.h"

enum {
	/* FI_MR_BASIC, which later headers deprecate: virtual addresses and provider keys. */
	MODE_BASIC = 1,
	KEY_ATTEMPTS = 1 << 16,
};

struct omh_ofi {
	struct omh_registrar registrar;
	struct fid_domain *domain;
	struct fid_ep *endpoint; /* NULL unless regions must be bound to it */
	bool virtual_addresses;
	uint64_t key_mask; /* zero if the provider chooses the keys */
	_Atomic uint64_t next_key;
};

struct region {
	struct fid_mr *mr;
	uintptr_t origin; /* the address that peers know as 0 */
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

/* A key may be taken by the program's own regions, or by ours once the counter has wrapped. */
static int register_with_free_key(struct omh_ofi *ofi, void *addr, size_t length, uint64_t rights,
				  struct fid_mr **mr)
{
	uint64_t attempts = 0;
	int error;

	do
		error = fi_mr_reg(ofi->domain, addr, length, rights, 0,
				  ++ofi->next_key & ofi->key_mask, 0, mr, NULL);
	while (error == -FI_ENOKEY && attempts < ofi->key_mask && ++attempts < KEY_ATTEMPTS);
	return error;
}

static int refuse_region(int error, const void *addr, size_t length)
{
	if (error == -FI_ENOKEY)
		return omh_set_error(-ENOSPC, "libfabric has no free key for a region");
	if (error <= -FI_ERRNO_OFFSET)
		return omh_set_error(-EIO, "libfabric cannot register %zu KiB at %p: %s",
				     length / 1024, addr, fi_strerror(-error));
	return refuse_pin(error, "libfabric", addr, length);
}

static int ofi_reg(void *context, void *addr, size_t length, unsigned access, void **key)
{
	struct omh_ofi *ofi = context;
	struct region *region = malloc(sizeof(*region));

	if (!region)
		return omh_set_error(-ENOMEM, "there is no memory to record a libfabric region");
	int error = register_with_free_key(ofi, addr, length, fabric_access(access), &region->mr);

	if (!error && ofi->endpoint) {
		error = fi_mr_bind(region->mr, &ofi->endpoint->fid, 0);
		if (!error)
			error = fi_mr_enable(region->mr);
		if (error)
			fi_close(&region->mr->fid);
	}
	if (error) {
		free(region);
		return refuse_region(error, addr, length);
	}
	region->origin = ofi->virtual_addresses ? 0 : (uintptr_t)addr;
	*key = region;
	return 0;
}

static void ofi_dereg(void *context, void *key)
{
	(void)context;
	fi_close(&omh_ofi_mr(key)->fid);
	free(key);
}

int omh_ofi_open(struct fid_domain *domain, const struct fi_info *info, struct fid_ep *endpoint,
		 struct omh_ofi **result)
{
	if (!domain || !info || !info->domain_attr || !result)
		return omh_set_error(-EINVAL, "omh_ofi_open needs a domain, its fi_info and a "
					      "place for the handle");
	int mode = info->domain_attr->mr_mode;
	size_t key_size = info->domain_attr->mr_key_size;

	if (mode == MODE_BASIC)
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
		.registrar = { sizeof(struct omh_registrar), ofi_reg, ofi_dereg, ofi },
		.domain = domain,
		.endpoint = mode & FI_MR_ENDPOINT ? endpoint : NULL,
		.virtual_addresses = mode & FI_MR_VIRT_ADDR,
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
