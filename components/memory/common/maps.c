/* Asks the kernel for one mapping at a time, or before Linux 6.11 reads the list of them all. */
#include <errno.h>
#include <fcntl.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>

#include "component.h"
#include "maps.h"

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

/* Decimal fields are read as hex too, and may overflow: only their being zero matters. */
static bool take_number(struct cursor *cursor, size_t max_digits, uintptr_t *value)
{
	size_t digits = 0;

	for (*value = 0; cursor->at < cursor->end; cursor->at++, digits++) {
		char c = *cursor->at;

		if (!(c >= '0' && c <= '9') && !(c >= 'a' && c <= 'f'))
			break;
		if (*value >> 60)
			continue;
		*value = *value << 4 | (uintptr_t)(c <= '9' ? c - '0' : c - 'a' + 10);
	}
	return digits > 0 && digits <= max_digits;
}

/* start-end rwxp offset major:minor inode   name */
static bool parse_line(struct cursor line, struct omh_mapping *mapping)
{
	uintptr_t offset, major, minor, inode;

	if (!take_number(&line, 16, &mapping->start) || !take_byte(&line, '-') ||
	    !take_number(&line, 16, &mapping->end) || !take_byte(&line, ' ') ||
	    line.end - line.at < 4)
		return false;
	bool private = line.at[3] == 'p';

	line.at += 4;
	if (!take_byte(&line, ' ') || !take_number(&line, 16, &offset) || !take_byte(&line, ' ') ||
	    !take_number(&line, 8, &major) || !take_byte(&line, ':') ||
	    !take_number(&line, 8, &minor) || !take_byte(&line, ' ') ||
	    !take_number(&line, 20, &inode) || !take_byte(&line, ' '))
		return false;
	while (take_byte(&line, ' '))
		continue;
	mapping->anonymous = private && (!(major | minor | inode) ||
					 is_huge_name(line.at, (size_t)(line.end - line.at)));
	return mapping->start < mapping->end;
}

bool omh_maps_feed(struct omh_maps_parser *parser, char byte, struct omh_mapping *mapping)
{
	size_t length = parser->length;

	if (byte == '\n') {
		parser->length = 0;
		/* A name that was cut short must not pass for a shorter one. */
		if (length == sizeof(parser->head))
			parser->head[length - 1] = '\n';
		return parse_line((struct cursor){ parser->head, parser->head + length }, mapping);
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
	long length;

	parser.length = 0;
	while ((length = omh_syscall(SYS_read, fd, (uintptr_t)text, sizeof(text), 0, 0, 0)) > 0)
		for (long i = 0; i < length; i++)
			// NOLINTNEXTLINE(clang-analyzer-core.CallAndMessage): the read filled it
			if (omh_maps_feed(&parser, text[i], &mapping) && mapping.end > from &&
			    !visit(&mapping, arg))
				return true;
	return length == 0;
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
	mapping->anonymous = !(query.rights & QUERY_SHARED);
	if (!mapping->anonymous || !(query.major | query.minor | query.inode))
		return 0;
	query.name = (uintptr_t)name;
	query.name_size = sizeof(name);
	mapping->anonymous = !omh_syscall(SYS_ioctl, fd, QUERY, (uintptr_t)&query, 0, 0, 0) &&
			     query.name_size && is_huge_name(name, query.name_size - 1);
	// NOLINTEND(clang-analyzer-core.*)
	return 0;
}

bool omh_maps_walk(uintptr_t from, omh_mapping_fn *visit, void *arg)
{
	/* /proc/self is empty once the main thread has exited. */
	long fd = omh_syscall(SYS_openat, (uintptr_t)AT_FDCWD, (uintptr_t) "/proc/thread-self/maps",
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
