/* A libFuzzer target for the readers of machine code and of /proc/self/maps. */
#include <sanitizer/asan_interface.h>
#include <string.h>

#include "components/memory/common/segment.h"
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

static void read_maps(const char *text, size_t size)
{
	struct omh_segment whole = { .base = 0x1000 }, pieces = whole;

	omh_segment_parse(&whole, text, size);
	for (size_t i = 0; i < size; i++)
		omh_segment_parse(&pieces, text + i, 1);
	REQUIRE(whole.end == pieces.end && whole.has_holes == pieces.has_holes);
	REQUIRE(!whole.end || whole.end > whole.base);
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
