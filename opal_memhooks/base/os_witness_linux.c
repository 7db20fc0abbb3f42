/* Second mappings of shared pages, and whether their pages are still there. Hook context, general
 * registers. */
#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include "base/os.h"

#define POPULATE_READ 22 /* older headers lack it */
#define PRESENT ((uint64_t)1 << 63)
#define BATCH 256

static struct omh_descriptor pagemap = { .number = -1 };
static _Atomic bool is_opening;

static long call(long number, uintptr_t start, size_t length, uintptr_t how)
{
	return omh_syscall(number, start, length, how, 0, 0, 0);
}

/* Neither call touches a device's registers, as a read of the pages might. */
static bool populate(uintptr_t start, size_t length)
{
	const long error = call(SYS_madvise, start, length, POPULATE_READ);

	if (error != -EINVAL)
		return !error;
	return !call(SYS_mlock, start, length, 0) && !call(SYS_munlock, start, length, 0);
}

static bool open_pagemap(void)
{
	bool is_open;

	if (omh_descriptor_check(&pagemap) >= 0)
		return true;
	if (atomic_exchange(&is_opening, true))
		return false;
	is_open = omh_descriptor_check(&pagemap) >= 0 ||
		  omh_descriptor_keep(&pagemap, call(SYS_openat, (uintptr_t)AT_FDCWD,
						     (uintptr_t) "/proc/thread-self/pagemap",
						     O_RDONLY | O_CLOEXEC));
	atomic_store(&is_opening, false);
	return is_open;
}

uintptr_t omh_os_witness_open(uintptr_t start, size_t length)
{
	const long result =
		open_pagemap() ? omh_syscall(SYS_mremap, start, 0, length, MREMAP_MAYMOVE, 0, 0)
			       : -1;
	const uintptr_t witness = (uintptr_t)result;

	if (result < 0)
		return 0;
	/* With no rights, not even mlockall fills it again. */
	if (!call(SYS_madvise, witness, length, MADV_DONTFORK) && populate(witness, length) &&
	    !call(SYS_madvise, witness, length, MADV_DONTDUMP) &&
	    !call(SYS_mprotect, witness, length, PROT_NONE) &&
	    omh_os_witness_is_whole(witness, 1, 0))
		return witness;
	omh_os_witness_close(witness, length);
	return 0;
}

void omh_os_witness_close(uintptr_t witness, size_t length)
{
	call(SYS_munmap, witness, length, 0);
}

/* Which bytes of which file a range maps. */
struct place {
	uintptr_t start, end;
	uint64_t device, inode, offset;
	bool is_known;
};

static bool take_place(const struct omh_mapping *mapping, void *arg)
{
	struct place *const place = arg;

	place->is_known =
		mapping->shared && mapping->start <= place->start && mapping->end >= place->end;
	place->device = mapping->device;
	place->inode = mapping->inode;
	place->offset = mapping->offset + (place->start - mapping->start);
	return false;
}

static bool find_place(uintptr_t start, size_t length, struct place *place)
{
	place->start = start;
	place->end = start + length;
	place->is_known = false;
	return omh_maps_walk(start, take_place, place) && place->is_known;
}

/* The witness holds the file, so its number cannot pass to another. */
static bool is_same_place(uintptr_t witness, uintptr_t original, size_t length)
{
	struct place ours, theirs;

	return find_place(witness, length, &ours) && find_place(original, length, &theirs) &&
	       ours.device == theirs.device && ours.inode == theirs.inode &&
	       ours.offset == theirs.offset;
}

bool omh_os_witness_is_whole(uintptr_t start, size_t length, uintptr_t original)
{
	const uintptr_t end = omh_page_up(start + length) / omh_page_size;
	const int fd = omh_descriptor_check(&pagemap);
	uint64_t entries[BATCH];

	for (uintptr_t page = start / omh_page_size; page < end; page += BATCH) {
		const size_t count = end - page < BATCH ? end - page : BATCH;
		const size_t bytes = count * sizeof(*entries);

		if (omh_syscall(SYS_pread64, (uintptr_t)fd, (uintptr_t)entries, bytes,
				page * sizeof(*entries), 0, 0) != (long)bytes)
			return false;
		for (size_t i = 0; i < count; i++)
			// NOLINTNEXTLINE(clang-analyzer-core.*): the read filled it
			if (!(entries[i] & PRESENT))
				return false;
	}
	return !original || !length || is_same_place(start, original, length);
}

void omh_os_witnesses_end(void)
{
	omh_descriptor_close(&pagemap);
	atomic_store(&is_opening, false);
}
