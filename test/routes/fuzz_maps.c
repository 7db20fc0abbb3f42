/*
 * The parser of /proc's list of mappings, against sscanf:
 *
 *	clang -g -O1 -fsanitize=fuzzer,address,undefined -D_GNU_SOURCE -I. -Iopal_memhooks \
 *		test/routes/fuzz_maps.c components/memory/common/maps.c
 *opal_memhooks/base/syscall_libc.c mkdir corpus && split -l 1 /proc/self/maps corpus/ && ./a.out
 *-max_total_time=60 corpus
 */
#include <assert.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "components/memory/common/maps.h"

static void compare(const char *line, size_t length, const struct omh_mapping *mapping)
{
	static const char huge[] = "/anon_hugepage (deleted)";
	unsigned long start, end, major, minor, inode;
	char rights[4], *text = calloc(length + 1, 1);
	int at = 0, name = 0;

	memcpy(text, line, length);
	assert(sscanf(text, "%lx-%lx%n", &start, &end, &at) == 2);
	assert(start == mapping->start && end == mapping->end && start < end);
	memcpy(rights, text + at + 1, sizeof(rights));
	at += 6;
	assert(sscanf(text + at, "%*x %lx:%lx %lx%*[ ]%n", &major, &minor, &inode, &name) == 3);
	at += name;
	if (mapping->anonymous)
		assert(rights[3] == 'p' &&
		       (!(major | minor | inode) ||
			(length - at == strlen(huge) && !strcmp(text + at, huge))));
	free(text);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct omh_maps_parser parser = { 0 };
	struct omh_mapping mapping;

	for (size_t i = 0, line = 0; i < size; i++) {
		if (omh_maps_feed(&parser, (char)data[i], &mapping))
			compare((const char *)data + line, i - line, &mapping);
		if (data[i] == '\n')
			line = i + 1;
	}
	return 0;
}
