/*
 * The one reader of the process's mappings. It asks the kernel for one at a time, or before Linux
 * 6.11 reads the list of them all. Hook context, general registers.
 */
#include "base/maps.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <sys/vfs.h>

#include "base/maps_text.h"

/* PROCMAP_QUERY, which older headers lack. */
struct query {
	uint64_t size, flags, address;
	uint64_t start, end, rights, page_size, offset, inode;
	uint32_t major, minor, name_size, build_id_size;
	uint64_t name, build_id;
};
#define QUERY _IOWR('f', 17, char[104])
enum {
	QUERY_READABLE = 0x01,
	QUERY_WRITABLE = 0x02,
	QUERY_EXECUTABLE = 0x04,
	QUERY_SHARED = 0x08,
	QUERY_THIS_OR_NEXT = 0x10
};
#define HUGETLBFS_TYPE 0x958458f6
#define COMMON_HUGE_PAGE ((uintptr_t)2 << 20)

#define CLOSED (-1)
#define UNAVAILABLE (-2)

/* Kept open, since opening it costs ten times what a query does. */
static _Atomic long kept = CLOSED;
static _Atomic bool kept_has_failed;

/* Covers every mapping that is not private and anonymous, once it is listed. */
static struct omh_spans files;
static _Atomic bool files_are_noted, files_are_listed;

/* The rest of the text after this start, or NULL. */
static const char *after(const char *text, const char *start)
{
	for (; *start; start++, text++)
		if (*text != *start)
			return NULL;
	return text;
}

static bool is_unlinked(const char *name)
{
	for (const char *rest; *name; name++)
		if ((rest = after(name, " (deleted)")) && !*rest)
			return true;
	return false;
}

/* The text gives no page size, so this asks about the folder that the file was in. */
static bool was_on_hugetlbfs(const struct omh_mapping *mapping)
{
	char *slash = NULL;
	struct statfs system;
	long error;

	/* The file that the kernel makes up for MAP_ANONYMOUS | MAP_HUGETLB. */
	if (after(mapping->name, "/anon_hugepage (deleted)"))
		return true;
	for (const char *at = mapping->name; *at; at++)
		slash = *at == '/' ? (char *)at : slash;
	if (!slash || (mapping->start | mapping->end) % COMMON_HUGE_PAGE)
		return false;
	*slash = '\0';
	error = omh_syscall(SYS_statfs, (uintptr_t)mapping->name, (uintptr_t)&system, 0, 0, 0, 0);
	*slash = '/';
	// NOLINTNEXTLINE(clang-analyzer-core.*): the call filled it
	return !error && (uint32_t)system.f_type == HUGETLBFS_TYPE;
}

static bool walk_text(long fd, uintptr_t from, omh_mapping_fn *visit, void *arg)
{
	struct omh_maps_parser parser;
	struct omh_mapping mapping;
	char text[1024]; /* small, for this may be a signal's stack */
	bool has_lines = false;
	long length;

	parser.length = 0;
	while ((length = omh_syscall(SYS_read, (uintptr_t)fd, (uintptr_t)text, sizeof(text), 0, 0,
				     0)) > 0) {
		has_lines = true;
		for (long i = 0; i < length; i++) {
			// NOLINTNEXTLINE(clang-analyzer-core.CallAndMessage): the read filled it
			if (!omh_maps_feed(&parser, text[i], &mapping) || mapping.end <= from)
				continue;
			if (!mapping.shared && is_unlinked(mapping.name))
				mapping.anonymous = was_on_hugetlbfs(&mapping);
			if (!visit(&mapping, arg))
				return true;
		}
	}
	return length == 0 && has_lines;
}

static long ask(long fd, uintptr_t from, struct query *query, char *name, uint32_t name_size)
{
	/* Field by field, or the compiler may call memset, which uses vector registers. */
	query->size = sizeof(*query);
	query->flags = QUERY_THIS_OR_NEXT;
	query->address = from;
	query->name = (uintptr_t)name;
	query->name_size = name_size;
	query->build_id = query->build_id_size = 0;
	return omh_syscall(SYS_ioctl, (uintptr_t)fd, QUERY, (uintptr_t)query, 0, 0, 0);
}

/* Moves from past each mapping that it has visited. False if the kernel would not say. */
static bool walk_by_query(long fd, uintptr_t *from, omh_mapping_fn *visit, void *arg)
{
	struct omh_mapping mapping;
	char name[OMH_MAPS_LINE];
	struct query query;
	long error;

	for (; !(error = ask(fd, *from, &query, NULL, 0)); *from = mapping.end) {
		name[0] = '\0';
		// NOLINTBEGIN(clang-analyzer-core.*): the ioctl filled it
		if (query.inode || query.rights & (QUERY_SHARED | QUERY_EXECUTABLE))
			ask(fd, *from, &query, name, sizeof(name));
		mapping.start = query.start;
		mapping.end = query.end;
		mapping.device = (uint64_t)query.major << 32 | query.minor;
		mapping.inode = query.inode;
		mapping.offset = query.offset;
		mapping.readable = query.rights & QUERY_READABLE;
		mapping.writable = query.rights & QUERY_WRITABLE;
		mapping.executable = query.rights & QUERY_EXECUTABLE;
		mapping.shared = query.rights & QUERY_SHARED;
		mapping.name = name;
		mapping.anonymous =
			!mapping.shared && (!(mapping.device | mapping.inode) ||
					    (query.page_size > omh_page_size && is_unlinked(name)));
		// NOLINTEND(clang-analyzer-core.*)
		if (!visit(&mapping, arg))
			return true;
	}
	return error == -ENOENT;
}

static long open_maps(const char *path)
{
	return omh_syscall(SYS_openat, (uintptr_t)AT_FDCWD, (uintptr_t)path, O_RDONLY | O_CLOEXEC,
			   0, 0, 0);
}

static void close_maps(long fd)
{
	omh_syscall(SYS_close, (uintptr_t)fd, 0, 0, 0, 0, 0);
}

static bool walk_file(const char *path, uintptr_t *from, omh_mapping_fn *visit, void *arg)
{
	const long fd = open_maps(path);
	bool walked;

	if (fd < 0)
		return false;
	walked = walk_by_query(fd, from, visit, arg) || walk_text(fd, *from, visit, arg);
	close_maps(fd);
	return walked;
}

bool omh_maps_walk(uintptr_t from, omh_mapping_fn *visit, void *arg)
{
	const long fd = atomic_load(&kept);

	if (fd >= 0) {
		if (walk_by_query(fd, &from, visit, arg))
			return true;
		atomic_store(&kept_has_failed, true);
	}
	/* The first is empty once the main thread has exited, but qemu-user emulates no other. */
	return walk_file("/proc/self/maps", &from, visit, arg) ||
	       walk_file("/proc/thread-self/maps", &from, visit, arg);
}

/* The program may have closed it, and be using the number for a file of its own. */
static bool answers(long fd)
{
	struct query query;

	return fd >= 0 && !ask(fd, 0, &query, NULL, 0);
}

bool omh_maps_keep_open(void)
{
	long current = atomic_load(&kept), fd, usable;

	if (current >= 0 && atomic_load(&kept_has_failed)) {
		atomic_store(&kept_has_failed, false);
		if (answers(current))
			return true;
	} else if (current != CLOSED) {
		return current >= 0;
	}
	fd = omh_descriptor_move_aside(open_maps("/proc/thread-self/maps"));
	usable = answers(fd) ? fd : fd == -EMFILE ? CLOSED : UNAVAILABLE;
	if (atomic_compare_exchange_strong(&kept, &current, usable))
		current = usable;
	if (fd >= 0 && fd != current)
		close_maps(fd);
	return current >= 0;
}

void omh_maps_close(void)
{
	const long fd = atomic_exchange(&kept, CLOSED);

	if (answers(fd))
		close_maps(fd);
	atomic_store(&files_are_listed, false);
	atomic_store(&files_are_noted, false);
	omh_spans_clear(&files);
}

void omh_maps_note(uintptr_t start, size_t length, bool may_be_file)
{
	if (!atomic_load(&files_are_noted))
		return;
	if (may_be_file)
		omh_spans_add(&files, start, start + length);
	else
		omh_spans_remove(&files, start, start + length);
}

bool omh_maps_noted_file(uintptr_t start, uintptr_t end)
{
	return !atomic_load(&files_are_listed) || omh_spans_overlap(&files, start, end);
}

static bool list_file(const struct omh_mapping *mapping, void *unused)
{
	(void)unused;
	if (!mapping->anonymous)
		omh_spans_add(&files, mapping->start, mapping->end);
	return true;
}

bool omh_maps_may_hold_file(uintptr_t start, uintptr_t end)
{
	if (!atomic_load(&files_are_listed)) {
		/* A mapping is made and then noted, so the walk or the note has it. */
		atomic_store(&files_are_noted, true);
		if (omh_maps_walk(0, list_file, NULL))
			atomic_store(&files_are_listed, true);
	}
	return omh_maps_noted_file(start, end);
}
