/* The model GPU's memory: a first-fit allocator over a short table. vram.h has the contract. */
#include "vram.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define BLOCKS 32
#define SMALL_ALIGNMENT 512
#define LARGE_ALIGNMENT ((size_t)2 << 20)

struct vram_state vram = { .version = 13000 };

static struct vram_block blocks[BLOCKS];
static size_t used, page;
static char *window;
static int file;

__attribute__((constructor)) static void choose_versions(void)
{
	vram.is_newer = getenv("VRAM_NEWER");
}

static void open_once(void)
{
	if (window)
		return;
	page = (size_t)getpagesize();
	file = memfd_create("vram", MFD_CLOEXEC);
	if (file < 0 || ftruncate(file, VRAM_SIZE))
		abort();
	window = mmap(NULL, VRAM_SIZE, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
	if (!vram.base)
		vram.base = ((uintptr_t)mmap(NULL, VRAM_SIZE + LARGE_ALIGNMENT, PROT_NONE,
					     MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) +
			     LARGE_ALIGNMENT) &
			    -LARGE_ALIGNMENT;
}

static size_t offset_of(const void *addr)
{
	const size_t offset = (uintptr_t)addr - vram.base;

	return offset < VRAM_SIZE ? offset : (uintptr_t)addr - (uintptr_t)window;
}

char *vram_pages(const void *addr)
{
	return window + offset_of(addr);
}

static struct vram_block *add(struct vram_block block)
{
	static uint64_t ids, stamps;
	size_t slot = 0;

	while (blocks[slot].kind)
		if (++slot == BLOCKS)
			abort();
	used = slot < used ? used : slot + 1;
	block.id = vram.constant_ids >> block.kind & 1 ? 1 : ++ids + 1;
	for (size_t at = 0; block.kind != VRAM_RESERVED && at < block.length; at += page)
		*(uint64_t *)vram_pages(block.addr + at) = ++stamps;
	blocks[slot] = block;
	return &blocks[slot];
}

static bool is_free(size_t offset, size_t length)
{
	for (size_t i = 0; i < used; i++)
		if (blocks[i].kind && offset < offset_of(blocks[i].addr) + blocks[i].length &&
		    offset_of(blocks[i].addr) < offset + length)
			return false;
	return true;
}

struct vram_block *vram_allocate(enum vram_kind kind, size_t length, int gpu, const void *owner)
{
	const size_t step = length < LARGE_ALIGNMENT ? SMALL_ALIGNMENT : LARGE_ALIGNMENT;

	open_once();
	char *const base = kind == VRAM_MANAGED ? window : (char *)vram.base;

	for (size_t i = 0; i < used; i++)
		if (blocks[i].is_parked && blocks[i].kind == kind && blocks[i].length == length &&
		    blocks[i].gpu == gpu) {
			blocks[i].is_parked = false;
			blocks[i].owner = owner;
			return &blocks[i];
		}
	for (size_t offset = 0; !vram.is_full && offset + length <= VRAM_SIZE; offset += step)
		if (is_free(offset, length))
			return add((struct vram_block){ .kind = kind,
							.addr = base + offset,
							.length = length,
							.gpu = gpu,
							.owner = owner });
	for (size_t i = 0; i < used; i++)
		if (blocks[i].is_parked)
			return vram_trim(), vram_allocate(kind, length, gpu, owner);
	return NULL;
}

struct vram_block *vram_map(void *addr, size_t length, int gpu)
{
	if (!vram_reservation(addr) || vram_find(addr))
		return NULL;
	return add((struct vram_block){
		.kind = VRAM_MAPPED, .addr = addr, .length = length, .gpu = gpu });
}

bool vram_free(struct vram_block *block)
{
	if (!block)
		return false;
	/* The kernel only zeroes the part of a page that is shared with a neighbour. */
	if (fallocate(file, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE,
		      (off_t)offset_of(block->addr), (off_t)block->length))
		abort();
	if (block->file)
		close(block->file);
	if (block->dmabuf)
		close(block->dmabuf);
	*block = (struct vram_block){ 0 };
	return true;
}

void vram_trim(void)
{
	for (size_t i = 0; i < used; i++)
		if (blocks[i].is_parked)
			vram_free(&blocks[i]);
}

void vram_free_all(const void *owner)
{
	for (size_t i = 0; i < used; i++)
		if (blocks[i].kind && (!owner || blocks[i].owner == owner))
			vram_free(&blocks[i]);
}

static struct vram_block *find(const void *addr, bool reservation)
{
	for (size_t i = 0; i < used; i++)
		if ((uintptr_t)addr - (uintptr_t)blocks[i].addr < blocks[i].length &&
		    (blocks[i].kind == VRAM_RESERVED) == reservation)
			return &blocks[i];
	return NULL;
}

struct vram_block *vram_find(const void *addr)
{
	return find(addr, false);
}

struct vram_block *vram_reservation(const void *addr)
{
	return find(addr, true);
}

int vram_export(const void *addr, size_t length)
{
	const int fd = vram.no_dmabuf ? -1 : memfd_create("dmabuf", MFD_CLOEXEC);

	if (fd >= 0 && pwrite(fd, vram_pages(addr), length, 0) != (ssize_t)length)
		abort();
	return fd;
}
