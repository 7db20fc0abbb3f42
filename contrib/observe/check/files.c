/*
 * A file that shrinks, or has a hole punched in it, takes pages from its mappings with no memory
 * call. These wrappers turn that into a release, when this process does it through libc.
 */
#include <dlfcn.h>
#include <execinfo.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "busy.h"
#include "contrib/observe/mpi/site.h"
#include "pinned.h"
#include "private.h"

struct cut {
	const struct stat *file;
	uint64_t from, to;
	struct release release;
};

static bool cut_mapping(const struct omh_mapping *mapping, void *arg)
{
	struct cut *cut = arg;
	const uint64_t device = (uint64_t)major(cut->file->st_dev) << 32 | minor(cut->file->st_dev);
	const uint64_t end = mapping->offset + (mapping->end - mapping->start);

	if (mapping->inode != cut->file->st_ino || mapping->device != device ||
	    mapping->offset >= cut->to || end <= cut->from)
		return true;
	cut->release.start =
		mapping->start + (cut->from > mapping->offset ? cut->from - mapping->offset : 0);
	cut->release.end = mapping->end - (cut->to < end ? end - cut->to : 0);
	if (!mpi_depth)
		busy_released_as(&cut->release);
	pinned_released_as(&cut->release);
	return true;
}

/* Only whole pages go; the rest of a cut is zeroed where it is. */
static void cut(const struct stat *file, uint64_t from, uint64_t to, const char *route)
{
	struct cut cut = {
		file, page_up(from), page_down(to), { .route = route, .reach = CHECK_KERNEL }
	};

	if (cut.from >= cut.to)
		return;
	cut.release.stack.count = backtrace(cut.release.stack.frames, STACK_DEPTH);
	omh_maps_walk(0, cut_mapping, &cut);
}

#define SIZE page_up((uint64_t)file.st_size)
/* The file is looked at first, for its old size. On 64-bit systems the two names are one call. */
#define CUTS(name, parameters, arguments, look, applies, from, to, route)                          \
	int name parameters                                                                        \
	{                                                                                          \
		__typeof__(name) *next = dlsym(RTLD_NEXT, #name);                                  \
		struct stat file;                                                                  \
		const bool matters = checker_log && (applies) && !(look);                          \
		const int result = next arguments;                                                 \
                                                                                                   \
		if (matters && !result)                                                            \
			cut(&file, (uint64_t)(from), (uint64_t)(to), route);                       \
		return result;                                                                     \
	}                                                                                          \
	__typeof__(name) name##64 __attribute__((alias(#name)));

/* clang-format off */
/* NOLINTBEGIN(bugprone-macro-parentheses) */
CUTS(ftruncate, (int fd, off_t length), (fd, length), fstat(fd, &file), true, length, SIZE, "ftruncate")
CUTS(truncate, (const char *path, off_t length), (path, length), stat(path, &file), true, length, SIZE, "truncate")
CUTS(fallocate, (int fd, int mode, off_t offset, off_t length), (fd, mode, offset, length),
     fstat(fd, &file), mode & FALLOC_FL_PUNCH_HOLE, offset, offset + length, "fallocate(FALLOC_FL_PUNCH_HOLE)")
/* NOLINTEND(bugprone-macro-parentheses) */
/* clang-format on */
