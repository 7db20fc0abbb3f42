// Compiles only if our declarations agree with libfabric's.
#include <rdma/fabric.h>
// So that fi_hmem_ze_device can be evaluated here.
#define fi_hmem_ze_device constexpr fi_hmem_ze_device
#include <rdma/fi_domain.h>
#undef fi_hmem_ze_device

#include "compare.h"

#include "components/registrar/ofi/abi.h"

CONSTANT(OFI_MR_BASIC, FI_MR_BASIC);
CONSTANT(OFI_HMEM_CUDA, FI_HMEM_CUDA);
CONSTANT(OFI_HMEM_ROCR, FI_HMEM_ROCR);
CONSTANT(OFI_HMEM_ZE, FI_HMEM_ZE);
CONSTANT(OFI_MR_DMABUF, FI_MR_DMABUF);

SIZE(ofi_dmabuf, fi_mr_dmabuf);
FIELD(ofi_dmabuf, fd, fi_mr_dmabuf, fd);
FIELD(ofi_dmabuf, offset, fi_mr_dmabuf, offset);
FIELD(ofi_dmabuf, length, fi_mr_dmabuf, len);
FIELD(ofi_dmabuf, base, fi_mr_dmabuf, base_addr);

FIELD(fi_mr_attr, mr_iov, fi_mr_attr, dmabuf);

static_assert(sizeof(fi_mr_attr) <= sizeof(ofi_mr_attr::room));
static_assert(offsetof(fi_mr_attr, device.cuda) == offsetof(fi_mr_attr, device.ze));
CONSTANT(OFI_ZE_DRIVER_SHIFT, __builtin_ctz(fi_hmem_ze_device(1, 0)));
