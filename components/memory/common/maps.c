/*
 * Asks the kernel for one mapping at a time, or before Linux 6.11 reads the list of them all.
 * Hook context, general registers.
 */
#include <errno.h>
#include <fcntl.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>

#include "maps.h"
#include "private.h"

/* PROCMAP_QUERY, which older headers lack. */
struct query {
	uint64_t size, flags, address;
	uint64_t start, end, rights, page_size, offset, inode;
	uint32_t major, minor, name_size, build_id_size;
	uint64_t name, build_id;
};
#define QUERY _IOWR('f', 17, struct query)
enum {
	QUERY_SHARED = 0x08,
	QUERY_THIS_OR_NEXT = 0x10
};

/* The file that the kernel makes up for MAP_ANONYMOUS | MAP_HUGETLB. */
static const char huge_name[] = "/anon_hugepage (deleted)";

static bool is_huge_name(const char *name, size_t length)
{
	size_t same = 0;

	while (same < length && huge_name[same] && name[same] == huge_name[same])
		same++;
	return same == length && !huge_name[same];
}

struct cursor {
	const char *at, *end;
};

static bool take_byte(struct cursor *cursor, char byte)
{
	if (cursor->at == cursor->end || *cursor->at != byte)
		return false;
	cursor->at++;
	return true;
}

/* False if there is no digit, or the number does not fit. */
static bool take_number(struct cursor *cursor, unsigned base, uint64_t *value)
{
	const char *first = cursor->at;

	for (*value = 0; cursor->at < cursor->end; cursor->at++) {
		const char c = *cursor->at;

		if (!(c >= '0' && c <= '9') && !(base == 16 && c >= 'a' && c <= 'f'))
			break;
		if (__builtin_mul_overflow(*value, base, value) ||
		    __builtin_add_overflow(*value, (unsigned)(c <= '9' ? c - '0' : c - 'a' + 10),
					   value))
			return false;
	}
	return cursor->at > first;
}

static bool take_field(struct cursor *cursor, unsigned base, uint64_t *value, char after)
{
	return take_number(cursor, base, value) && take_byte(cursor, after);
}

/* start-end rwxp offset major:minor inode   name */
static bool parse_line(const char *text, size_t length, struct omh_mapping *mapping)
{
	struct cursor line = { text, text + length };
	uint64_t start, end, major, minor;

	if (!take_field(&line, 16, &start, '-') || !take_field(&line, 16, &end, ' ') ||
	    line.end - line.at < 4)
		return false;
	mapping->shared = line.at[3] != 'p';
	line.at += 4;
	if (!take_byte(&line, ' ') || !take_field(&line, 16, &mapping->offset, ' ') ||
	    !take_field(&line, 16, &major, ':') || !take_field(&line, 16, &minor, ' ') ||
	    !take_field(&line, 10, &mapping->inode, ' ') || (major | minor) > UINT32_MAX)
		return false;
	while (take_byte(&line, ' '))
		continue;
	mapping->start = start;
	mapping->end = end;
	mapping->device = major << 32 | minor;
	mapping->anonymous =
		!mapping->shared && (!(mapping->device | mapping->inode) ||
				     is_huge_name(line.at, (size_t)(line.end - line.at)));
	return start < end;
}

bool omh_maps_feed(struct omh_maps_parser *parser, char byte, struct omh_mapping *mapping)
{
	size_t length = parser->length;

	if (byte == '\n') {
		parser->length = 0;
		/* A name that was cut short must not pass for a shorter one. */
		if (length == sizeof(parser->head))
			parser->head[length - 1] = '\n';
		return parse_line(parser->head, length, mapping);
	}
	if (length < sizeof(parser->head))
		parser->head[parser->length++] = byte;
	return false;
}

static bool walk_text(uintptr_t fd, uintptr_t from, omh_mapping_fn *visit, void *arg)
{
	struct omh_maps_parser parser;
	struct omh_mapping mapping;
	char text[1024]; /* small, for this may be a signal's stack */
	bool has_lines = false;
	long length;

	parser.length = 0;
	for (; (length = omh_syscall(SYS_read, fd, (uintptr_t)text, sizeof(text), 0, 0, 0)) > 0;
	     has_lines = true)
		for (long i = 0; i < length; i++)
			// NOLINTNEXTLINE(clang-analyzer-core.CallAndMessage): the read filled it
			if (omh_maps_feed(&parser, text[i], &mapping) && mapping.end > from &&
			    !visit(&mapping, arg))
				return true;
	return length == 0 && has_lines;
}

static long ask(uintptr_t fd, uintptr_t from, struct omh_mapping *mapping)
{
	char name[sizeof(huge_name)];
	struct query query;

	/* Field by field, or the compiler may call memset, which uses vector registers. */
	query.size = sizeof(query);
	query.flags = QUERY_THIS_OR_NEXT;
	query.address = from;
	query.name = query.build_id = query.name_size = query.build_id_size = 0;
	long error = omh_syscall(SYS_ioctl, fd, QUERY, (uintptr_t)&query, 0, 0, 0);

	if (error)
		return error;
	// NOLINTBEGIN(clang-analyzer-core.*): the ioctl filled it
	mapping->start = query.start;
	mapping->end = query.end;
	mapping->device = (uint64_t)query.major << 32 | query.minor;
	mapping->inode = query.inode;
	mapping->offset = query.offset;
	mapping->shared = query.rights & QUERY_SHARED;
	mapping->anonymous = !mapping->shared;
	if (mapping->shared || !(mapping->device | mapping->inode))
		return 0;
	query.name = (uintptr_t)name;
	query.name_size = sizeof(name);
	mapping->anonymous = !omh_syscall(SYS_ioctl, fd, QUERY, (uintptr_t)&query, 0, 0, 0) &&
			     query.name_size && is_huge_name(name, query.name_size - 1);
	// NOLINTEND(clang-analyzer-core.*)
	return 0;
}

static bool walk(const char *path, uintptr_t from, omh_mapping_fn *visit, void *arg)
{
	long fd = omh_syscall(SYS_openat, (uintptr_t)AT_FDCWD, (uintptr_t)path,
			      O_RDONLY | O_CLOEXEC, 0, 0, 0);
	struct omh_mapping mapping;
	long error;

	if (fd < 0)
		return false;
	while (!(error = ask((uintptr_t)fd, from, &mapping)) && visit(&mapping, arg))
		from = mapping.end;
	bool walked = !error || error == -ENOENT || walk_text((uintptr_t)fd, from, visit, arg);

	omh_syscall(SYS_close, (uintptr_t)fd, 0, 0, 0, 0, 0);
	return walked;
}

/* The first is empty once the main thread has exited, and the second needs Linux 3.17. */
bool omh_maps_walk(uintptr_t from, omh_mapping_fn *visit, void *arg)
{
	return walk("/proc/self/maps", from, visit, arg) ||
	       walk("/proc/thread-self/maps", from, visit, arg);
}
