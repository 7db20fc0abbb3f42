/*
 * glibc maps an object's first segment where it likes, or into room that it has just reserved, and
 * then each further one that has bytes in the file. So counting its calls tells when it has ended.
 */
#include "loading.h"

#include <limits.h>
#include <stdio.h>
#include <string.h>

#include "names.h"
#include "private.h"
#include "state.h"

#define MOST_SEGMENTS 64

static char path[PATH_MAX];
static Elf64_Phdr segments[MOST_SEGMENTS];
static struct omh_object object = { .name = path, .segments = segments };
static struct omh_span reserved, extent;
static size_t segments_left;

static bool read_file(uintptr_t fd, void *buffer, size_t size, uint64_t offset)
{
	return omh_syscall(SYS_pread64, fd, (uintptr_t)buffer, size, offset, 0, 0) == (long)size;
}

static void read_path(uintptr_t fd)
{
	static const char deleted[] = " (deleted)";
	char link[40];
	long length;

	snprintf(link, sizeof(link), "/proc/self/fd/%d", (int)fd);
	length = omh_syscall(SYS_readlinkat, 0, (uintptr_t)link, (uintptr_t)path, sizeof(path) - 1,
			     0, 0);
	if (length <= 0) {
		strcpy(path, "unnamed");
		return;
	}
	path[length] = '\0';
	if ((size_t)length >= sizeof(deleted) && !strcmp(path + length - strlen(deleted), deleted))
		path[(size_t)length - strlen(deleted)] = '\0';
}

/* False unless the segments lie in order, and so inside what the first call has mapped. */
static bool lay_out(uintptr_t address)
{
	uintptr_t end = 0;

	for (const Elf64_Phdr *load = segments; load < segments + object.segment_count; load++) {
		if (load->p_type != PT_LOAD)
			continue;
		if (load->p_vaddr < end || load->p_filesz > load->p_memsz ||
		    load->p_vaddr + load->p_memsz < load->p_vaddr)
			return false;
		if (!segments_left)
			object.base = address - omh_page_down(load->p_vaddr);
		if (!segments_left ||
		    omh_page_up(load->p_vaddr + load->p_filesz) > omh_page_down(load->p_vaddr))
			segments_left++;
		end = load->p_vaddr + load->p_memsz;
	}
	extent = (struct omh_span){ (uint8_t *)address, (uint8_t *)(object.base + end) };
	return segments_left;
}

static void begin_object(uintptr_t fd, uintptr_t address)
{
	Elf64_Ehdr header;

	segments_left = 0;
	extent = reserved = (struct omh_span){ NULL, NULL };
	/* The loader maps its cache of names too. */
	if (!read_file(fd, &header, sizeof(header), 0) ||
	    memcmp(header.e_ident, ELFMAG, SELFMAG) != 0)
		return;
	read_path(fd);
	object.segment_count = header.e_phnum;
	if (header.e_phnum <= MOST_SEGMENTS &&
	    read_file(fd, segments, header.e_phnum * sizeof(*segments), header.e_phoff) &&
	    lay_out(address))
		return;
	segments_left = object.segment_count = 0;
	extent = (struct omh_span){ (uint8_t *)address, (uint8_t *)UINTPTR_MAX };
	omh_patcher_blind(omh_name_of(&object), "has segments that cannot be followed");
}

const struct omh_object *omh_loading_follow(const struct omh_call *call, uintptr_t address)
{
	const uintptr_t *args = call->args;

	if (args[3] & MAP_ANONYMOUS) {
		if (!(args[3] & MAP_FIXED) && args[2] == PROT_NONE)
			reserved = (struct omh_span){ (uint8_t *)address,
						      (uint8_t *)(address + args[1]) };
		return NULL;
	}
	if (!(args[3] & MAP_FIXED) || omh_span_has(reserved, (void *)address)) {
		begin_object(args[4], address);
	} else if (!omh_span_has(extent, (void *)address)) {
		read_path(args[4]);
		omh_patcher_blind(omh_name_of(&object), "was being loaded during omh_init");
		return NULL;
	} else if (!segments_left) {
		/* On aarch64, to turn on branch protection. */
		return args[2] & PROT_EXEC && object.segment_count ? &object : NULL;
	}
	return segments_left && !--segments_left ? &object : NULL;
}
