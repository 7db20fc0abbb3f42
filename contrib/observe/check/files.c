/*
 * A file that shrinks, or has a hole punched in it, takes pages from its mappings with no memory
 * call. These wrappers turn that into a release, when this process does it through libc.
 */
#include <dlfcn.h>
#include <execinfo.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "checker.h"

struct mapping {
	uintptr_t start, end;
	uint64_t offset, inode;
	unsigned major, minor;
	char rights[5];
};

/* Without stdio's buffers, since malloc's locks may be held. */
struct maps {
	int fd;
	ssize_t filled, taken;
	char bytes[1024];
};

static bool next_mapping(struct maps *maps, struct mapping *mapping)
{
	char head[128];
	size_t length = 0;

	for (;;) {
		if (maps->taken == maps->filled) {
			maps->taken = 0;
			maps->filled = read(maps->fd, maps->bytes, sizeof(maps->bytes));
		}
		if (maps->filled <= 0)
			return false;
		if ((head[length] = maps->bytes[maps->taken++]) == '\n')
			break;
		length += length < sizeof(head) - 1;
	}
	head[length] = '\0';
	return sscanf(head, "%" SCNxPTR "-%" SCNxPTR " %4s %" SCNx64 " %x:%x %" SCNu64,
		      &mapping->start, &mapping->end, mapping->rights, &mapping->offset,
		      &mapping->major, &mapping->minor, &mapping->inode) == 7;
}

static struct maps open_maps(void)
{
	return (struct maps){ .fd = open("/proc/self/maps", O_RDONLY | O_CLOEXEC) };
}

bool mapping_is_shared(uintptr_t address)
{
	struct maps maps = open_maps();
	struct mapping mapping = { 0 };

	while (mapping.end <= address && next_mapping(&maps, &mapping))
		continue;
	close(maps.fd);
	return mapping.start <= address && address < mapping.end && mapping.rights[3] == 's';
}

/* Only whole pages go; the rest of a cut is zeroed where it is. */
static void cut(const struct stat *file, uint64_t from, uint64_t to, const char *route)
{
	struct release release = { .route = route, .reach = CHECK_KERNEL };
	struct mapping mapping;
	struct maps maps;

	from = page_up(from);
	to = page_down(to);
	if (from >= to)
		return;
	release.stack.count = backtrace(release.stack.frames, STACK_DEPTH);
	for (maps = open_maps(); next_mapping(&maps, &mapping);) {
		const uint64_t end = mapping.offset + (mapping.end - mapping.start);

		if (mapping.inode != file->st_ino ||
		    makedev(mapping.major, mapping.minor) != file->st_dev || mapping.offset >= to ||
		    end <= from)
			continue;
		release.start = mapping.start + (from > mapping.offset ? from - mapping.offset : 0);
		release.end = mapping.end - (to < end ? end - to : 0);
		busy_released_as(&release);
		pinned_released_as(&release);
	}
	close(maps.fd);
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
