/* A registrar over libfabric's fi_mr_reg. It is as thread-safe as its domain. */
#ifndef OPAL_MEMHOOKS_OFI_H
#define OPAL_MEMHOOKS_OFI_H

#include <opal_memhooks.h>
#include <rdma/fi_domain.h>
#include <rdma/fi_endpoint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* The mr_mode bits that this registrar honours: offer them in the hints to fi_getinfo. */
#define OMH_OFI_MR_MODE                                                                            \
	(FI_MR_LOCAL | FI_MR_VIRT_ADDR | FI_MR_ALLOCATED | FI_MR_PROV_KEY | FI_MR_ENDPOINT)

struct omh_ofi;

/* info is what opened the domain. endpoint may be NULL unless mr_mode has FI_MR_ENDPOINT.
 * Gives 0 or a negative errno, explained by omh_last_error(). */
int omh_ofi_open(struct fid_domain *domain, const struct fi_info *info, struct fid_ep *endpoint,
		 struct omh_ofi **ofi);
/* Destroy the caches that use it first. The domain stays open. */
void omh_ofi_close(struct omh_ofi *ofi);
const struct omh_registrar *omh_ofi_registrar(struct omh_ofi *ofi);

/* key is from omh_ref_key(). */
struct fid_mr *omh_ofi_mr(const void *key);
void *omh_ofi_descriptor(const void *key);
uint64_t omh_ofi_remote_key(const void *key);
/* What a peer passes to fi_read or fi_write to reach addr: an address or an offset. */
uint64_t omh_ofi_remote_address(const void *key, const void *addr);

#ifdef __cplusplus
}
#endif

#endif
