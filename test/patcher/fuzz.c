/* A libFuzzer target for the readers of machine code and of /proc/self/maps. */
#include <sanitizer/asan_interface.h>
#include <string.h>

#include "base/maps_text.h"
#include "components/memory/patcher/code.h"
#include "harness.h"

#define SLACK (OMH_STUB_SIZE + 4)

static void no_sync(const struct omh_site *site)
{
	(void)site;
}

static void read_code(struct omh_span code)
{
	struct omh_site site;

	omh_code_jump_target(code);
	for (struct omh_span rest = code; (site.call = omh_code_find_call(rest));
	     rest.start = site.call + 1) {
		uint8_t *stub = code.end + -(uintptr_t)code.end % 4;

		omh_code_may_be_hooked(code, site.call);
		if (omh_code_examine(code, code, &site) != 1 || !site.at)
			continue;
		REQUIRE(site.at >= code.start && site.at <= site.call);
		/* A patch may touch the rest of its cache line, and a stub lies beyond the code. */
		ASAN_UNPOISON_MEMORY_REGION(code.end, SLACK);
		omh_code_write_stub(stub, &site);
		omh_code_redirect(&site, stub, no_sync);
		REQUIRE(omh_code_jump_target((struct omh_span){ site.at, code.end }) == stub);
		return;
	}
}

/* Whatever the parser accepts, sscanf must read alike. */
static void compare_line(const char *line, size_t length, const struct omh_mapping *mapping)
{
	static const char huge[] = "/anon_hugepage (deleted)";
	unsigned long start, end, offset, major, minor, inode;
	char *text = calloc(length + 1, 1);
	int at = 0, name = 0;

	memcpy(text, line, length);
	// NOLINTBEGIN(cert-err34-c)
	REQUIRE(sscanf(text, "%lx-%lx%n", &start, &end, &at) == 2);
	REQUIRE(start == mapping->start && end == mapping->end && start < end);
	REQUIRE(mapping->shared == (text[at + 4] != 'p'));
	at += 6;
	REQUIRE(sscanf(text + at, "%lx %lx:%lx %lu%*[ ]%n", &offset, &major, &minor, &inode,
		       &name) == 4);
	// NOLINTEND(cert-err34-c)
	REQUIRE(offset == mapping->offset && (major << 32 | minor) == mapping->device &&
		inode == mapping->inode);
	at += name;
	if (mapping->anonymous)
		REQUIRE(!mapping->shared &&
			(!(major | minor | inode) ||
			 (length - at == strlen(huge) && !strcmp(text + at, huge))));
	free(text);
}

static void read_maps(const char *text, size_t size)
{
	struct omh_maps_parser parser = { 0 };
	struct omh_mapping mapping;

	for (size_t i = 0, line = 0; i < size; i++) {
		if (omh_maps_feed(&parser, text[i], &mapping))
			compare_line(text + line, i - line, &mapping);
		if (text[i] == '\n')
			line = i + 1;
	}
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	uint8_t *copy = aligned_alloc(64, (size + SLACK + 63) & -64ul);

	memcpy(copy, data, size);
	ASAN_POISON_MEMORY_REGION(copy + size, SLACK);
	read_code((struct omh_span){ copy, copy + size });
	free(copy);
	read_maps((const char *)data, size);
	return 0;
}
