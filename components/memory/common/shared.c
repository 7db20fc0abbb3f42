/* Searches the process's mappings for the pieces of a shared object. Hook context, general
 * registers. */
#include "shared.h"

#include "private.h"

/* As the kernel does, take each piece that is where it was attached. */
static bool take_piece(const struct omh_mapping *mapping, void *arg)
{
	struct omh_segment *segment = arg;

	if (!mapping->shared || mapping->start < segment->base ||
	    mapping->start - segment->base != mapping->offset)
		return true;
	if (mapping->start != (segment->end ? segment->end : segment->base))
		segment->has_holes = true;
	segment->end = mapping->end;
	return true;
}

bool omh_find_segment(uintptr_t base, struct omh_segment *segment)
{
	segment->base = base;
	segment->end = 0;
	segment->has_holes = false;
	return omh_maps_walk(base, take_piece, segment);
}

struct search {
	uintptr_t start, end; /* what is left of the caller's range */
	/* The next shared piece of that range: its mapping's start, and its bytes of the file. */
	uintptr_t source;
	uint64_t device, inode, first, stop;
	omh_alias_fn *found;
	void *arg;
};

static bool take_source(const struct omh_mapping *mapping, void *arg)
{
	struct search *search = arg;
	const uintptr_t start = mapping->start > search->start ? mapping->start : search->start;
	const uintptr_t end = mapping->end < search->end ? mapping->end : search->end;

	if (start >= end || !mapping->shared)
		return start < end;
	search->source = mapping->start;
	search->device = mapping->device;
	search->inode = mapping->inode;
	search->first = mapping->offset + (start - mapping->start);
	search->stop = search->first + (end - start);
	search->start = end;
	return false;
}

/* A private mapping counts too: the pages that it has not copied are the file's. */
static bool take_alias(const struct omh_mapping *mapping, void *arg)
{
	const struct search *search = arg;
	const uint64_t mapped_stop = mapping->offset + (mapping->end - mapping->start);
	const uint64_t first = mapping->offset > search->first ? mapping->offset : search->first;
	const uint64_t stop = mapped_stop < search->stop ? mapped_stop : search->stop;

	if (mapping->device == search->device && mapping->inode == search->inode &&
	    mapping->start != search->source && first < stop)
		search->found(mapping->start + (first - mapping->offset), stop - first,
			      search->arg);
	return true;
}

bool omh_find_aliases(uintptr_t start, uintptr_t end, omh_alias_fn *found, void *arg)
{
	struct search search;

	search.start = start;
	search.end = end;
	search.found = found;
	search.arg = arg;
	while (search.start < end) {
		search.source = UINTPTR_MAX;
		if (!omh_maps_walk(search.start, take_source, &search))
			return false;
		if (search.source == UINTPTR_MAX)
			break;
		if (!omh_maps_walk(0, take_alias, &search))
			return false;
	}
	return true;
}
