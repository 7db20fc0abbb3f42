/*
 * A model of libhsa-runtime64.so.1, after ROCR-Runtime's core/runtime/runtime.cpp in ROCm 6.2.4
 * and in ROCm 7. With OLD it lacks what 5.2 lacks.
 */
#include <stdlib.h>

#include "components/device/rocm/rocm_api.h"
#include "vram.h"

#define DECLARE(name, parameters) int name parameters;
ROCM_CALLS(DECLARE)

enum {
	INVALID_ALLOCATION = 0x1003,
	OUT_OF_RESOURCES = 0x1008,
	POINTER_TYPE_RESERVED = 5,
	POINTER_TYPE_VIRTUAL = 6,
};

/* A GPU's one pool has the handle of its agent. */
static int cpu, gpus[VRAM_GPUS];

static int gpu_of(const void *agent)
{
	return (int)((const int *)agent - gpus);
}

int hsa_init(void)
{
	return vram.no_gpu ? OUT_OF_RESOURCES : (vram.inits++, 0);
}

/* The last one calls nobody back. */
int hsa_shut_down(void)
{
	if (!vram.inits)
		return ROCM_NOT_INITIALIZED;
	if (!--vram.inits)
		vram_free_all(NULL);
	return 0;
}

int hsa_iterate_agents(rocm_visitor *visit, void *arg)
{
	if (!vram.inits)
		return ROCM_NOT_INITIALIZED;
	visit(&cpu, arg);
	for (int i = 0; i < VRAM_GPUS; i++)
		visit(&gpus[i], arg);
	return 0;
}

int hsa_agent_get_info(void *agent, int attribute, void *value)
{
	*(int *)value = agent == &cpu ? 0 : ROCM_DEVICE_TYPE_GPU;
	return attribute != ROCM_AGENT_INFO_DEVICE;
}

int hsa_amd_agent_iterate_memory_pools(void *agent, rocm_visitor *visit, void *arg)
{
	return visit(agent, arg);
}

int hsa_amd_memory_pool_get_info(void *pool, int attribute, void *value)
{
	if (attribute == ROCM_POOL_INFO_SEGMENT)
		*(int *)value = ROCM_SEGMENT_GLOBAL;
	else
		*(bool *)value = true;
	return 0;
}

int hsa_amd_memory_pool_allocate(void *pool, size_t length, uint32_t flags, void **addr)
{
	return vram_give(vram_allocate(VRAM_PLAIN, length, gpu_of(pool), NULL), addr,
			 OUT_OF_RESOURCES);
}

int hsa_amd_memory_pool_free(void *addr)
{
	struct vram_block *block = vram_find(addr);

	while (block && block->callbacks-- && !vram.no_callbacks)
		block->callback(addr, block->arg);
	return vram_free(block) ? 0 : INVALID_ALLOCATION;
}

int hsa_memory_free(void *addr)
{
	return hsa_amd_memory_pool_free(addr);
}

int hsa_amd_pointer_info(const void *addr, struct rocm_pointer_info *info, void *allocate,
			 void *count, void *agents)
{
	const struct vram_block *block = vram_find(addr);

	vram.queries++;
	*info = (struct rocm_pointer_info){ .size = info->size };
	if (block && block->kind != VRAM_MAPPED) {
		info->type =
			block->kind == VRAM_PLAIN ? ROCM_POINTER_TYPE_HSA : ROCM_POINTER_TYPE_IPC;
		info->base = block->addr;
		info->length = block->length;
		info->agent = &gpus[block->gpu];
	} else if (block && vram.is_newer) {
		/* Runtime::VMemoryPtrInfo, from interface 1.12. The base is the address that was
		 * asked about, and for an imported handle it follows a null pointer. */
		if (block->owner)
			abort();
		info->type = POINTER_TYPE_VIRTUAL;
		info->base = (void *)addr;
		info->length = block->length;
		info->agent = &gpus[block->gpu];
	} else if ((block = vram_reservation(addr)) && vram.is_newer) {
		/* In 7.0, libhsakmt's fmm_get_mem_info gives a reservation's bounds and node. */
		info->type = POINTER_TYPE_RESERVED;
		info->base = block->addr;
		info->length = block->length;
		info->agent = &gpus[0];
	}
	return vram.inits ? 0 : ROCM_NOT_INITIALIZED;
}

int hsa_amd_register_deallocation_callback(void *addr, rocm_callback *callback, void *arg)
{
	struct vram_block *block = vram_find(addr);

	if (!block || block->kind != VRAM_PLAIN)
		return INVALID_ALLOCATION;
	block->callbacks++;
	block->callback = callback;
	block->arg = arg;
	return 0;
}

int hsa_amd_deregister_deallocation_callback(void *addr, rocm_callback *callback)
{
	struct vram_block *block = vram_find(addr);

	if (!block || !block->callbacks)
		return INVALID_ALLOCATION;
	block->callbacks = 0;
	return 0;
}

int hsa_amd_ipc_memory_create(void *addr, size_t length, struct rocm_ipc_handle *handle)
{
	return !vram_find(addr);
}

int hsa_amd_ipc_memory_attach(const struct rocm_ipc_handle *handle, size_t length, uint32_t count,
			      void *const *agents, void **addr)
{
	return vram_give(vram_allocate(VRAM_IMPORTED, length, gpu_of(*agents), NULL), addr,
			 OUT_OF_RESOURCES);
}

int hsa_amd_ipc_memory_detach(void *addr)
{
	return !vram_free(vram_find(addr));
}

#ifndef OLD
int hsa_amd_portable_export_dmabuf(const void *addr, size_t length, int *fd, uint64_t *offset)
{
	const struct vram_block *block = vram_find(addr);

	/* Runtime::DmaBufExport follows the allocation's pool, which is null for an import. */
	if (block && block->kind == VRAM_IMPORTED)
		abort();
	if (!block || block->kind != VRAM_PLAIN ||
	    (*offset = (uint64_t)((const char *)addr - block->addr)) + length > block->length)
		return INVALID_ALLOCATION;
	return (*fd = vram_export(block->addr, block->length)) < 0 ? OUT_OF_RESOURCES : 0;
}

int hsa_amd_vmem_get_access(const void *addr, int *permissions, void *agent)
{
	/* In Runtime::VMemoryGetAccess the address just past a mapping counts as part of it, and
	 * the agent is checked after the address. */
	const struct vram_block *block = vram_find(addr);

	if (!vram.inits)
		return ROCM_NOT_INITIALIZED;
	if (!block)
		block = vram_find((const char *)addr - 1);
	if (!block || block->kind != VRAM_MAPPED)
		return INVALID_ALLOCATION;
	if (!agent)
		return ROCM_INVALID_AGENT;
	*permissions = block->gpu == gpu_of(agent) ? ROCM_ACCESS_PERMISSION_RW : 0;
	return 0;
}

int hsa_amd_vmem_set_access(void *addr, size_t length, const struct rocm_access *access,
			    size_t count)
{
	return !vram_find(addr);
}

int hsa_amd_vmem_address_reserve(void **addr, size_t length, uint64_t hint, uint64_t flags)
{
	return vram_give(vram_allocate(VRAM_RESERVED, length, 0, NULL), addr, OUT_OF_RESOURCES);
}

int hsa_amd_vmem_address_free(void *addr, size_t length)
{
	return !vram_free(vram_reservation(addr));
}

int hsa_amd_vmem_handle_create(void *pool, size_t length, int type, uint64_t flags, void **handle)
{
	*handle = pool;
	return 0;
}

int hsa_amd_vmem_handle_release(void *handle)
{
	return 0;
}

int hsa_amd_vmem_map(void *addr, size_t length, size_t offset, void *handle, uint64_t flags)
{
	return !vram_map(addr, length, gpu_of(handle));
}

int hsa_amd_vmem_unmap(void *addr, size_t length)
{
	return !vram_free(vram_find(addr));
}
#endif
