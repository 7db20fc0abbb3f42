/*
 * What we use of libfabric that some versions' headers lack. The library that is loaded is often
 * later than the headers that we were built with.
 */
#ifndef OMH_OFI_ABI_H
#define OMH_OFI_ABI_H

#include <rdma/fi_domain.h>

enum {
	OFI_MR_BASIC = 1, /* virtual addresses and provider keys; later headers deprecate it */
	OFI_HMEM_CUDA = 1,
	OFI_HMEM_ROCR = 2,
	OFI_HMEM_ZE = 3,
	OFI_ZE_DRIVER_SHIFT = 16,
};

/* From 1.20. The struct takes the place of mr_iov. */
#define OFI_MR_DMABUF ((uint64_t)1 << 40)
struct ofi_dmabuf {
	int fd;
	uint64_t offset;
	size_t length;
	uintptr_t base; /* the address of offset 0 */
};

/* libfabric reads every field of the version that the program asked for, so there must be zeros
 * after those that our headers know. */
union ofi_mr_attr {
	char room[256];
	struct fi_mr_attr known;
};

#endif
