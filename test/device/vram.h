/*
 * The memory of a model GPU, which the three model drivers share. The program's addresses are an
 * unreadable reservation, and the pages are in a memfd, where io_uring can pin them. A release
 * punches a hole there: no hook sees it, and a pin keeps the old bytes. One thread at a time.
 */
#ifndef VRAM_H
#define VRAM_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define VRAM_SIZE ((size_t)64 << 20)
#define VRAM_GPUS 2

enum vram_kind {
	VRAM_FREE,
	VRAM_PLAIN,
	VRAM_MANAGED, /* which the processor can read */
	VRAM_POOLED,
	VRAM_IMPORTED,
	VRAM_RESERVED,
	VRAM_MAPPED, /* inside a reservation */
};

struct vram_block {
	enum vram_kind kind;
	char *addr;
	size_t length;
	uint64_t id;
	int gpu;
	const void *owner; /* a context, a pool or a module */
	bool sync_memops;
	bool is_parked; /* freed, but kept whole for the next allocation of its size */
	int file,
		dmabuf; /* the kernel's dma-buf of it, and the driver's descriptor of that; or 0 */
	unsigned callbacks;
	void (*callback)(void *addr, void *arg);
	void *arg;
};

/* What a test sets, and reads. */
extern struct vram_state {
	/* Whether the models are ROCm 7, and Intel's driver 26.31 on Xe2. Otherwise they are ROCm
	 * 6, and Intel's 25.13 on an earlier GPU. It starts true if VRAM_NEWER is set. */
	bool is_newer;
	unsigned inits, queries;
	unsigned ptracer_changes;   /* calls of prctl(PR_SET_PTRACER) that a driver would make */
	void (*after_export)(void); /* runs once, as another thread might at that moment */
	int version;		    /* of the CUDA driver */
	unsigned context_flags;	    /* likewise */
	int last_attribute;	    /* of a pointer, that it will give; 0: all */
	bool no_gpu, no_dmabuf, no_callbacks, is_full;
	unsigned constant_ids; /* a bit for each kind whose ids do not change */
	uintptr_t base;	       /* if set before the first use, the GPU's first address */
} vram;

/* At the lowest address that is free, so that addresses are reused. NULL if there is none. */
struct vram_block *vram_allocate(enum vram_kind kind, size_t length, int gpu, const void *owner);
struct vram_block *vram_map(void *addr, size_t length, int gpu);
/* False for NULL. */
bool vram_free(struct vram_block *block);
/* Frees the parked blocks, as a lack of room does too. */
void vram_trim(void);
/* Everything of this owner's, or for NULL everything. */
void vram_free_all(const void *owner);

/* The block with pages at addr, or the reservation there. NULL if none. */
struct vram_block *vram_find(const void *addr);
struct vram_block *vram_reservation(const void *addr);
/* Where the processor can reach the bytes behind addr, as a peer-memory module does. Each page
 * begins with a word that no other page has had. */
char *vram_pages(const void *addr);
/* A file with the range's bytes, standing for a dma-buf. -1 with no_dmabuf. */
int vram_export(const void *addr, size_t length);

/* How a model's call ends that allocates. */
static inline int vram_give(const struct vram_block *block, void **addr, int error)
{
	if (block)
		*addr = block->addr;
	return block ? 0 : error;
}

#endif
