/*
 * The little of Open MPI's internal interface that the components use, which is the same from 4.1
 * to 6.0. It is declared here because most installations have no internal headers, and those of 5.0
 * and 6.0 need files that are never installed. test/bridges/ompi_layout.c compares it with them.
 */
#ifndef OMH_BRIDGE_OMPI_ABI_H
#define OMH_BRIDGE_OMPI_ABI_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define OMH_OMPI_LIBRARY "libopen-pal"

enum {
	ABI_SUCCESS = 0,
	ABI_ERROR = -1,
	ABI_OUT_OF_RESOURCE = -2,
	ABI_NOT_AVAILABLE = -16,
};

enum {
	ABI_CACHE_BYPASS = 0x1,
	ABI_DEVICE_MEMORY = 0x8,
};

enum {
	ABI_LOCAL_WRITE = 0x1,
	ABI_REMOTE_READ = 0x2,
	ABI_REMOTE_WRITE = 0x4,
	ABI_REMOTE_ATOMIC = 0x8,
};

#define ABI_HOOKS_SEE_FREE_AND_MUNMAP 0x3

/* opal_class_t */
struct abi_class {
	const char *name;
	void *parent, *construct, *destruct;
	int initialized, depth;
	void *constructors, *destructors;
	size_t size;
};

/* mca_base_component_t, and the mca_base_component_data_t that follows it in every framework. */
struct abi_component {
	int mca_version[3];
	char project[16];
	int project_version[3];
	char framework[32];
	int framework_version[3];
	char name[64];
	int version[3];
	int (*open)(void);
	int (*close)(void);
	void *query, *register_params;
	int32_t flags;
	char reserved[28];
	uint32_t metadata;
	char metadata_reserved[32];
};

/* ompi_hook_base_component_t */
struct abi_hook_component {
	struct abi_component base;
	void *before[8];
	void (*after_init)(int argc, char **argv, int requested, int *provided);
	void *after[3];
};

/* opal_memory_base_component_2_0_0_t */
struct abi_memory_component {
	struct abi_component base;
	int (*query)(int *priority);
	void *init_hook, *process;
	int (*registered)(void *base, size_t length, uint64_t cookie);
	int (*deregistered)(void *base, size_t length, uint64_t cookie);
	void (*set_alignment)(int use_memalign, size_t threshold);
};

/*
 * mca_rcache_base_registration_t, after the opal_free_list_item_t with which it starts, whose size
 * differs in debug builds. The transport's own fields follow it.
 */
struct abi_registration {
	struct abi_rcache *rcache;
	unsigned char *base, *bound, *alloc_base;
	int32_t ref_count;
	uint32_t flags;
	void *_Atomic context; /* the rcache's own */
	/* The rights are the first, or the last where a GPU buffer's id comes before them. */
	int32_t rights[3];
};
/* The size of that part of the struct, with its padding, without and with the id. */
#define ABI_REGISTRATION_SIZE 120
#define ABI_REGISTRATION_SIZE_WITH_ID 128

/* mca_rcache_base_resources_t */
struct abi_transport {
	char *cache_name;
	void *data;
	size_t registration_size;
	int (*pin)(void *data, void *base, size_t size, void *registration);
	int (*unpin)(void *data, void *registration);
};

/* mca_rcache_base_component_t */
struct abi_rcache_component {
	struct abi_component base;
	struct abi_rcache *(*create)(struct abi_transport *transport);
};

/* mca_rcache_base_module_t, less a last field that only the module itself uses. */
struct abi_rcache {
	struct abi_rcache_component *component;
	int (*get)(struct abi_rcache *rcache, void *addr, size_t size, uint32_t flags,
		   int32_t rights, void **registration);
	int (*put)(struct abi_rcache *rcache, void *registration);
	int (*find)(struct abi_rcache *rcache, void *addr, size_t size, void **registration);
	int (*invalidate)(struct abi_rcache *rcache, void *addr, size_t size);
	void (*finalize)(struct abi_rcache *rcache);
	bool (*evict)(struct abi_rcache *rcache);
};

#endif
