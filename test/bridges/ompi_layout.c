/* Compiles only if the bridge's abi.h agrees with the internal headers of this Open MPI. */
#include <opal/constants.h>
#include <opal/mca/memory/memory.h>
#include <opal/mca/rcache/rcache.h>
#include <opal/memoryhooks/memory_internal.h>
/* From 5.0, this one needs files that are not installed. */
#if OPAL_MAJOR_VERSION < 5
#include <ompi/mca/hook/hook.h>
#endif

#include "components/bridge/ompi/abi.h"

#define EQUAL(ours, theirs) _Static_assert((long)(ours) == (long)(theirs), #ours)
#define FIELD(ours, our_field, theirs, their_field)                                                \
	EQUAL(offsetof(struct ours, our_field), offsetof(theirs, their_field))
#define REGISTRATION(our_field, their_field)                                                       \
	EQUAL(sizeof(opal_free_list_item_t) + offsetof(struct abi_registration, our_field),        \
	      offsetof(mca_rcache_base_registration_t, their_field))
#define REST (sizeof(mca_rcache_base_registration_t) - sizeof(opal_free_list_item_t))

EQUAL(ABI_SUCCESS, OPAL_SUCCESS);
EQUAL(ABI_ERROR, OPAL_ERROR);
EQUAL(ABI_OUT_OF_RESOURCE, OPAL_ERR_OUT_OF_RESOURCE);
EQUAL(ABI_NOT_AVAILABLE, OPAL_ERR_NOT_AVAILABLE);
EQUAL(ABI_CACHE_BYPASS, MCA_RCACHE_FLAGS_CACHE_BYPASS);
EQUAL(ABI_LOCAL_WRITE, MCA_RCACHE_ACCESS_LOCAL_WRITE);
EQUAL(ABI_REMOTE_READ, MCA_RCACHE_ACCESS_REMOTE_READ);
EQUAL(ABI_REMOTE_WRITE, MCA_RCACHE_ACCESS_REMOTE_WRITE);
EQUAL(ABI_REMOTE_ATOMIC, MCA_RCACHE_ACCESS_REMOTE_ATOMIC);
EQUAL(ABI_HOOKS_SEE_FREE_AND_MUNMAP, OPAL_MEMORY_FREE_SUPPORT | OPAL_MEMORY_MUNMAP_SUPPORT);
#if OPAL_MAJOR_VERSION < 5
EQUAL(ABI_DEVICE_MEMORY, MCA_RCACHE_FLAGS_CUDA_GPU_MEM);
FIELD(abi_hook_component, after_init, ompi_hook_base_component_t, hookm_mpi_init_bottom);
EQUAL(sizeof(struct abi_hook_component), sizeof(ompi_hook_base_component_t));
#else
EQUAL(ABI_DEVICE_MEMORY, MCA_RCACHE_FLAGS_ACCELERATOR_MEM);
#endif

FIELD(abi_class, size, opal_class_t, cls_sizeof);
FIELD(abi_component, framework, mca_base_component_t, mca_type_name);
FIELD(abi_component, name, mca_base_component_t, mca_component_name);
FIELD(abi_component, open, mca_base_component_t, mca_open_component);
FIELD(abi_component, close, mca_base_component_t, mca_close_component);
FIELD(abi_memory_component, query, opal_memory_base_component_2_0_0_t, memoryc_query);
FIELD(abi_memory_component, registered, opal_memory_base_component_2_0_0_t, memoryc_register);
EQUAL(sizeof(struct abi_memory_component), sizeof(opal_memory_base_component_2_0_0_t));
FIELD(abi_rcache_component, create, mca_rcache_base_component_t, rcache_init);
FIELD(abi_transport, registration_size, mca_rcache_base_resources_t, sizeof_reg);
FIELD(abi_transport, pin, mca_rcache_base_resources_t, register_mem);
EQUAL(sizeof(struct abi_transport), sizeof(mca_rcache_base_resources_t));
FIELD(abi_rcache, get, mca_rcache_base_module_t, rcache_register);
FIELD(abi_rcache, put, mca_rcache_base_module_t, rcache_deregister);
FIELD(abi_rcache, find, mca_rcache_base_module_t, rcache_find);
FIELD(abi_rcache, invalidate, mca_rcache_base_module_t, rcache_invalidate_range);
FIELD(abi_rcache, finalize, mca_rcache_base_module_t, rcache_finalize);
FIELD(abi_rcache, evict, mca_rcache_base_module_t, rcache_evict);

REGISTRATION(rcache, rcache);
REGISTRATION(base, base);
REGISTRATION(bound, bound);
REGISTRATION(ref_count, ref_count);
REGISTRATION(flags, flags);
REGISTRATION(context, rcache_context);
REGISTRATION(rights[(REST - ABI_REGISTRATION_SIZE) / sizeof(int32_t)], access_flags);
_Static_assert(REST == ABI_REGISTRATION_SIZE || REST == ABI_REGISTRATION_SIZE_WITH_ID, "size");
