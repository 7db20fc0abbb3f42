/* What the add-on asks of a vendor, and what its self-test shares with omh doctor's routes. */
#ifndef OMH_GPU_H
#define OMH_GPU_H

#include "runtimes.h"

/* The kinds of memory that can be cached. The self-test proves each apart. */
enum omh_gpu_kind {
	OMH_GPU_ALLOCATED,
	OMH_GPU_VIRTUAL, /* reserved addresses, mapped piece by piece */
	OMH_GPU_KINDS,
};

struct omh_gpu {
	struct omh_device device; /* whose context is this struct */
	const struct omh_vendor *vendor;
	int ordinal;
	char name[16];
	const char *uncached[OMH_GPU_KINDS]; /* why, or NULL */
	union {				     /* the vendor's own name for it */
		int number;
		const void *handle;
	};
};

/* Large enough that no runtime carves a buffer from a pool of its own. */
#define OMH_PIECE ((size_t)2 << 20)
#define OMH_PIECES 3

/* Memory that a self-test or a route takes, releases and takes again. */
struct omh_buffer {
	const struct omh_gpu *gpu;
	void *context; /* from enter */
	void *addr;
	size_t length;
	void *handles[OMH_PIECES];
	_Alignas(8) char shared[64]; /* a handle from another process */
};
/* Gives 0, or a code of the vendor's. */
typedef int omh_buffer_fn(struct omh_buffer *buffer);

struct omh_vendor {
	const char *name;
	struct omh_runtime *runtime;
	const char *never_cached; /* which memory and why, for omh doctor */
	/* Initialises the runtime. Gives the number of GPUs, or a negative errno and a sentence. */
	int (*start)(void);
	/* Fills in the device's functions, the handle, and the kinds that are never cached. */
	void (*describe)(struct omh_gpu *gpu);

	/* What follows runs between these two, in one thread. leave may be NULL. */
	omh_buffer_fn *enter, *leave;
	omh_buffer_fn *allocate, *free;
	bool may_keep_freed; /* free may keep the pages and their id for a later allocate */
	omh_buffer_fn *reserve, *unreserve;
	/* New physical memory behind one piece. unmap gives it back. */
	int (*map)(struct omh_buffer *buffer, void *piece, void **handle);
	int (*unmap)(struct omh_buffer *buffer, void *piece, void *handle);
};

#define OMH_VENDORS 3
extern const struct omh_vendor omh_cuda_vendor, omh_rocm_vendor, omh_ze_vendor;
extern const struct omh_vendor *const omh_vendors[OMH_VENDORS];

int omh_gpu_open(const struct omh_vendor *vendor, int ordinal, const struct omh_gpu **gpu);

/* Sets gpu->uncached for each kind whose release is not seen. */
void omh_gpu_self_test(struct omh_gpu *gpu);
/* For a runtime's callback: the range is about to be freed. */
void omh_gpu_report(void *addr, size_t length);

/* Which memory is behind a buffer. The descriptor keeps it from passing for newer memory. */
struct omh_backing {
	int dmabuf; /* or -1 if that is unknown; the caller closes it */
	uint64_t offset;
};
struct omh_backing omh_buffer_backing(const struct omh_buffer *buffer);
/* Whether the buffer is certain to have that memory still, or again. */
bool omh_buffer_is_backed_by(const struct omh_buffer *buffer, struct omh_backing backing);
bool omh_is_same_file(int fd, int other);

/* Maps the pieces that are not mapped, having reserved their addresses the first time. */
int omh_buffer_map(struct omh_buffer *buffer);
int omh_buffer_unmap(struct omh_buffer *buffer);
int omh_buffer_unmap_middle(struct omh_buffer *buffer);

#endif
