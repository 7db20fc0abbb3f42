/* Size-tagged structs. Any thread; not from a hook. */
#include <errno.h>
#include <string.h>

#include "private.h"

/* Anything larger is an uninitialised size, and not safe to follow. */
#define STRUCT_SIZE_MAX 65536

static int check_size(const size_t *theirs, size_t least, const char *name)
{
	if (!theirs)
		return omh_set_error(-EINVAL, "the pointer to struct %s is null", name);
	if (*theirs >= least && *theirs <= STRUCT_SIZE_MAX)
		return 0;
	return omh_set_error(*theirs < least ? -EINVAL : -E2BIG,
			     "the size field of struct %s is %zu: set it to its sizeof", name,
			     *theirs);
}

static size_t common_size(const void *theirs, size_t size)
{
	return *(const size_t *)theirs < size ? *(const size_t *)theirs : size;
}

int omh_struct_read(void *ours, const void *theirs, size_t size, size_t least, const char *name)
{
	const int error = check_size(theirs, least, name);

	if (error)
		return error;
	for (size_t i = size; i < *(const size_t *)theirs; i++)
		if (((const char *)theirs)[i])
			return omh_set_error(
				-E2BIG, "struct %s sets a field that this release does not know",
				name);
	memset(ours, 0, size);
	memcpy(ours, theirs, common_size(theirs, size));
	return 0;
}

int omh_struct_write(void *theirs, const void *ours, size_t size, size_t least, const char *name)
{
	const int error = check_size(theirs, least, name);

	if (error)
		return error;
	size = common_size(theirs, size);
	memcpy((size_t *)theirs + 1, (const size_t *)ours + 1, size - sizeof(size_t));
	memset((char *)theirs + size, 0, *(size_t *)theirs - size);
	return 0;
}
