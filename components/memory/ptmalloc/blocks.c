/*
 * Which of malloc's pages may be cached, and when they are reported.
 *
 * glibc trims from free, realloc, memalign, malloc_trim and thread exit, and how much cannot be
 * known beforehand. But it only gives back pages in which every block is free. So a page is cached
 * only while it holds part of a live block of a page or more, and is reported when that is freed.
 */
#include "blocks.h"

#include <unistd.h>

#include "components/memory/common/owned.h"

#define FLAG_BITS 7u
#define IS_MAPPED 2u
/* A mapped block is rounded up to its pages, even huge ones. */
#define MAX_SLACK ((size_t)1 << 30)

struct release {
	enum omh_context outer;
	bool is_bracketed;
	omh_ticket ticket;
};

const struct omh_memory_component *_Atomic omh_ptmalloc_when_open;
OMH_TLS void *omh_ptmalloc_last_freed;

static size_t usable_size(const void *block)
{
	const size_t header = omh_block_header(block);
	const size_t size = header & ~(size_t)FLAG_BITS;
	/* A block borrows the word after it, unless its mapping ends there (before glibc 2.43). */
	const bool is_flush =
		header & IS_MAPPED &&
		((uintptr_t)block - 2 * sizeof(size_t) + size) % (1u << OMH_GRANULE_BITS) == 0;

	return size - (is_flush ? 2 : 1) * sizeof(size_t);
}

/* What glibc and earlier hooks do within a call is no event of its own. */
static bool is_heard(enum omh_context outer, unsigned audience)
{
	return outer != OMH_IN_MALLOC && omh_ptmalloc_when_open &&
	       atomic_load_explicit(&omh_hook_audience, memory_order_relaxed) & audience;
}

enum omh_context omh_block_enter(void)
{
	const enum omh_context outer = omh_interpose_context;

	omh_interpose_context = OMH_IN_MALLOC;
	return outer;
}

void *omh_block_leave(enum omh_context outer, void *block, size_t size)
{
	size_t usable;

	omh_interpose_context = outer;
	if (!block)
		return NULL;
	usable = usable_size(block);
	/* A debugging hook such as mcheck puts a header of its own here. */
	if (usable >= (size_t)getpagesize() && usable - size < MAX_SLACK)
		omh_owned_add((uintptr_t)block, usable);
	if (is_heard(outer, OMH_AUDIENCE_ALLOC))
		omh_hook_alloc((uintptr_t)block, usable, OMH_EVENT_MALLOC);
	return block;
}

static void bracket_pages(struct release *release, const void *block, unsigned flags)
{
	const uintptr_t page = (uintptr_t)getpagesize();
	uintptr_t start = (uintptr_t)block & -page;
	uintptr_t end = ((uintptr_t)block + usable_size(block) + page - 1) & -page;

	if (omh_block_header(block) & IS_MAPPED) {
		/* The word before the header is the padding that aligned the block, and a flag. */
		start = (uintptr_t)block - 2 * sizeof(size_t) -
			(((const size_t *)block)[-2] & ~(size_t)FLAG_BITS);
	} else {
		/* A page shared with a live owned block stays, and is reported with that block. */
		flags |= OMH_EVENT_PRECAUTION;
		if (omh_owned_covers(start, 1))
			start += page;
		if (omh_owned_covers(end - 1, 1))
			end -= page;
	}
	release->is_bracketed = start < end;
	if (release->is_bracketed)
		release->ticket =
			omh_hook_release_begin(omh_ptmalloc_when_open, start, end - start, flags);
}

static struct release begin_release(void *block, unsigned flags)
{
	const size_t usable = usable_size(block);
	const bool heard = is_heard(omh_interpose_context, OMH_AUDIENCE_RELEASE);
	struct release release = { .is_bracketed = false };
	bool is_large;

	if (heard)
		omh_hook_release(omh_ptmalloc_when_open, (uintptr_t)block, usable,
				 flags | OMH_EVENT_MALLOC);
	release.outer = omh_block_enter();
	is_large = usable >= (size_t)getpagesize();
	if (is_large)
		omh_ptmalloc_last_freed = block;
	/* A nested call has nothing to add, unless it is an earlier hook's, for its own block. */
	if (is_large && !omh_owned_remove((uintptr_t)block, usable))
		is_large = release.outer != OMH_IN_MALLOC;
	if ((is_large || heard) && omh_ptmalloc_when_open &&
	    !(omh_hook_others_see(omh_ptmalloc_when_open) & OMH_SEES_ALLOCATOR))
		bracket_pages(&release, block, flags);
	return release;
}

static void end_release(const struct release *release)
{
	if (release->is_bracketed)
		omh_hook_release_end(release->ticket);
	omh_interpose_context = release->outer;
}

void omh_block_free(void (*inner)(void *), void *block)
{
	struct release release;

	if (!block) {
		inner(block);
		return;
	}
	release = begin_release(block, 0);
	inner(block);
	end_release(&release);
}

/* Reported as a release and an allocation even in place, since nobody knows that beforehand. */
void *omh_block_realloc(void *(*inner)(void *, size_t), void *block, size_t size)
{
	struct release release = { .is_bracketed = false };
	void *result;

	if (block)
		release = begin_release(block, size ? OMH_EVENT_PRECAUTION : 0);
	else
		release.outer = omh_block_enter();
	result = inner(block, size);
	end_release(&release);
	if (result || !size)
		return omh_block_leave(release.outer, result, size);
	omh_block_leave(release.outer, block, block ? usable_size(block) : 0);
	return NULL;
}
