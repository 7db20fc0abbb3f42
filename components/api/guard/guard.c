/* A buffer is one mapping: guard, bytes, poison, guard. Its record is elsewhere, safe from it. */
#include <errno.h>
#include <pthread.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "place.h"
#include "private.h"

struct buffer {
	unsigned char *start;
	size_t length, rounded, guard_size;
	size_t margin; /* poisoned bytes of each guard: a page if they are unprotected, else none */
	int node;
};

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static void *buffers; /* a tsearch tree */

static void lock(void)
{
	pthread_mutex_lock(&mutex);
}

static void unlock(void)
{
	pthread_mutex_unlock(&mutex);
}

__attribute__((constructor)) static void survive_fork(void)
{
	pthread_atfork(lock, unlock, unlock);
}

static int compare(const void *left, const void *right)
{
	uintptr_t a = (uintptr_t)((const struct buffer *)left)->start;
	uintptr_t b = (uintptr_t)((const struct buffer *)right)->start;

	return (a > b) - (a < b);
}

/* Under the lock. */
static struct buffer *find(const void *start)
{
	struct buffer **found =
		tfind(&(struct buffer){ .start = (unsigned char *)start }, &buffers, compare);

	if (!found)
		omh_set_error(-EINVAL, "%p is not from omh_guard_alloc, or is already freed",
			      start);
	return found ? *found : NULL;
}

/* ---- Poison ---- */

static unsigned char poison_at(ptrdiff_t offset)
{
	static const int32_t poison = OMH_GUARD_POISON;

	return ((const unsigned char *)&poison)[(size_t)offset % sizeof(poison)];
}

static void fill(const struct buffer *buffer, ptrdiff_t from, size_t end)
{
	for (ptrdiff_t offset = from; offset < (ptrdiff_t)end; offset++)
		buffer->start[offset] = poison_at(offset);
}

static int check_poison(const struct buffer *buffer)
{
	ptrdiff_t end = (ptrdiff_t)(buffer->rounded + buffer->margin), first = 0;
	size_t damaged = 0;

	for (ptrdiff_t offset = -(ptrdiff_t)buffer->margin; offset < end; offset++) {
		if (!offset)
			offset = (ptrdiff_t)buffer->length - 1;
		else if (buffer->start[offset] != poison_at(offset) && !damaged++)
			first = offset;
	}
	if (!damaged)
		return 0;
	return omh_set_error(-EBADMSG,
			     "the buffer of %zu bytes at %p was written out of bounds: the poison "
			     "is damaged from offset %td, in %zu byte%s",
			     buffer->length, (void *)buffer->start, first, damaged,
			     damaged == 1 ? "" : "s");
}

/* ---- Pages ---- */

static size_t span(const struct buffer *buffer)
{
	return buffer->rounded + 2 * buffer->guard_size;
}

/* Inaccessible first, so that guards of any size commit no memory. */
static bool map(struct buffer *buffer, size_t page)
{
	const int writable = PROT_READ | PROT_WRITE, flags = MAP_PRIVATE | MAP_ANON;
	unsigned char *base = mmap(NULL, span(buffer), PROT_NONE, flags, -1, 0);

	if (base != MAP_FAILED && mprotect(base + buffer->guard_size, buffer->rounded, writable)) {
		munmap(base, span(buffer));
		base = mmap(NULL, span(buffer), writable, flags, -1, 0);
		buffer->margin = page;
	}
	if (base == MAP_FAILED)
		return false;
	if (buffer->margin)
		omh_warn("a buffer's guards cannot be protected, so they are only poisoned",
			 "mprotect was refused (on Linux, see sysctl vm.max_map_count)");
	buffer->start = base + buffer->guard_size;
	return true;
}

/* Bracketed, so that subscribers hear of it whichever components are open. */
static int unmap(const struct buffer *buffer)
{
	omh_release_begin(buffer->start, buffer->rounded);
	int error = munmap(buffer->start - buffer->guard_size, span(buffer)) ? errno : 0;

	omh_release_end(buffer->start, buffer->rounded);
	return error ? omh_set_error(-error, "cannot unmap the buffer at %p: %s",
				     (void *)buffer->start, strerror(error))
		     : 0;
}

/* ---- The interface ---- */

static int check_attr(const struct omh_guard_attr *attr)
{
	if (attr->flags & ~(unsigned)OMH_GUARD_ON_NODE)
		return omh_set_error(-EINVAL, "unknown guard flags %#x", attr->flags);
	if (attr->flags && attr->device)
		return omh_set_error(-EINVAL, "name a node or a device, not both");
	if (!attr->flags && attr->node)
		return omh_set_error(-EINVAL, "a node needs the flag OMH_GUARD_ON_NODE");
	return 0;
}

static int place_and_record(struct buffer *buffer, const struct omh_guard_attr *attr)
{
	if (attr->flags || attr->device) {
		buffer->node = omh_place(buffer->start, buffer->rounded, attr);
		if (buffer->node < 0)
			return buffer->node;
	}
	struct buffer *record = malloc(sizeof(*record));

	if (record) {
		*record = *buffer;
		if (tsearch(record, &buffers, compare))
			return 0;
	}
	free(record);
	return omh_set_error(-ENOMEM, "there is no memory to record a guarded buffer");
}

int omh_guard_alloc(size_t length, const struct omh_guard_attr *attr, void **result)
{
	struct omh_guard_attr ours = { .size = sizeof(ours) };
	const size_t page = (size_t)sysconf(_SC_PAGESIZE), limit = PTRDIFF_MAX / 4;

	if (!result || !length)
		return omh_set_error(-EINVAL, "omh_guard_alloc needs a length and a place for "
					      "the buffer");
	int error = attr ? OMH_STRUCT_READ(&ours, attr, omh_guard_attr, node) : 0;

	attr = &ours;
	if (error || (error = check_attr(attr)))
		return error;
	if (length > limit || attr->guard_size > limit)
		return omh_set_error(-EOVERFLOW,
				     "%zu bytes with two guards of %zu overflow the address space",
				     length, attr->guard_size);
	struct buffer buffer = {
		.length = length,
		.rounded = (length + page - 1) & -page,
		.guard_size = attr->guard_size ? (attr->guard_size + page - 1) & -page : page,
		.node = -1,
	};

	if (!map(&buffer, page))
		return omh_set_error(-ENOMEM, "cannot map %zu bytes with two guards of %zu: %s",
				     length, buffer.guard_size, strerror(errno));
	lock();
	error = place_and_record(&buffer, attr);
	unlock();
	if (error) {
		munmap(buffer.start - buffer.guard_size, span(&buffer));
		return error;
	}
	/* After placement, because the first touch decides where a page lives. */
	fill(&buffer, -(ptrdiff_t)buffer.margin, 0);
	fill(&buffer, (ptrdiff_t)length, buffer.rounded + buffer.margin);
	*result = buffer.start;
	return 0;
}

int omh_guard_check(const void *start)
{
	lock();
	const struct buffer *buffer = find(start);
	int error = buffer ? check_poison(buffer) : -EINVAL;

	unlock();
	return error;
}

int omh_guard_free(void *start)
{
	if (!start)
		return 0;
	lock();
	struct buffer *buffer = find(start);

	if (buffer)
		tdelete(buffer, &buffers, compare);
	unlock();
	if (!buffer)
		return -EINVAL;
	int damage = check_poison(buffer), error = unmap(buffer);

	free(buffer);
	return error ? error : damage;
}

int omh_guard_read_info(const void *start, struct omh_guard_info *info)
{
	if (!info)
		return omh_set_error(-EINVAL, "omh_guard_read_info needs a place for its answer");
	struct omh_guard_info ours;

	lock();
	const struct buffer *buffer = find(start);

	if (buffer)
		ours = (struct omh_guard_info){ sizeof(ours), buffer->length, buffer->guard_size,
						!buffer->margin, buffer->node };
	unlock();
	return buffer ? OMH_STRUCT_WRITE(info, &ours, omh_guard_info, node) : -EINVAL;
}
