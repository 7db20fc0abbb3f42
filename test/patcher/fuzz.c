/* A libFuzzer target for the readers of objects, of machine code and of /proc/self/maps. */
#include <sanitizer/asan_interface.h>
#include <string.h>

#include "base/maps_text.h"
#include "components/memory/patcher/deadline.h"
#include "components/memory/patcher/names.h"
#include "components/memory/patcher/scan.h"
#include "harness.h"

#define SLACK (OMH_STUB_SIZE + 4)
#define IMAGE 16384
#define LONGEST_CODE 256

static void no_sync(const struct omh_site *site)
{
	(void)site;
}

static bool is_odd(long number)
{
	return number & 1;
}

static void ignore_exit(const uint8_t *target, void *arg)
{
	(void)target, (void)arg;
}

static void read_code(struct omh_span code)
{
	struct omh_site site;

	omh_code_jump_target(code);
	for (struct omh_span rest = code; (site.call = omh_code_find_call(rest));
	     rest.start = site.call + 1) {
		uint8_t *stub = code.end + -(uintptr_t)code.end % 4;

		omh_code_may_be_hooked(code, site.call);
		omh_code_is_stray_call(code, site.call, is_odd);
		omh_code_list_exits(code, ignore_exit, NULL);
		omh_code_is_harmless(code, &(struct omh_side_entries){ 0 }, NULL, site.call,
				     is_odd);

		const bool may_be_call = omh_code_may_be_call(code, site.call);

		if (omh_code_examine(code, code, &site) != 1 || !site.at)
			continue;
		REQUIRE(may_be_call);
		REQUIRE(site.at >= code.start && site.at <= site.call);
		/* A patch may touch the rest of its cache line, and a stub lies beyond the code. */
		ASAN_UNPOISON_MEMORY_REGION(code.end, SLACK);
		omh_code_write_stub(stub, &site);
		omh_code_redirect(&site, stub, no_sync);
		REQUIRE(omh_code_jump_target((struct omh_span){ site.at, code.end }) == stub);
		return;
	}
}

/* Loads the segments that fit, as the loader would, and leaves the room between them poisoned. */
static void read_object(const uint8_t *data, size_t size)
{
	static _Alignas(4096) uint8_t image[IMAGE], head[4096];
	static struct omh_scan scan;
	struct omh_object object;

	memset(head, 0, sizeof(head));
	memcpy(head, data, size < sizeof(head) ? size : sizeof(head));
	if (!omh_object_read(&object, "fuzzed", head))
		return;
	object.base = (uintptr_t)image;
	ASAN_POISON_MEMORY_REGION(image, IMAGE);
	for (const Elf64_Phdr *load = object.segments;
	     load < object.segments + object.segment_count; load++) {
		if (load->p_type != PT_LOAD)
			continue;
		if (load->p_offset > size || load->p_filesz > size - load->p_offset ||
		    load->p_vaddr > IMAGE - load->p_filesz)
			return;
		ASAN_UNPOISON_MEMORY_REGION(image + load->p_vaddr, load->p_filesz);
		memcpy(image + load->p_vaddr, data + load->p_offset, load->p_filesz);
	}
	omh_deadline_reset();
	omh_object_symbol(&object, "unmap");
	if (!omh_scan_can_read(&object) || omh_name_forbids_survey(&object) ||
	    omh_scan(&object, &scan))
		return;
	for (size_t i = 0; i < scan.count; i++)
		REQUIRE(scan.sites[i].at >= image && scan.sites[i].call < image + IMAGE);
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
	if (size <= LONGEST_CODE)
		read_code((struct omh_span){ copy, copy + size });
	free(copy);
	read_object(data, size);
	read_maps((const char *)data, size);
	return 0;
}
