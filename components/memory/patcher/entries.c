/* Watches the first bytes of libc's memory functions. Any context; each miss calls it. */
#include "entries.h"

#include <string.h>

#include "state.h"

const char *const omh_entry_names[OMH_ENTRIES] = {
	"sbrk",
	"brk",
	"madvise",
	"mmap",
	"mprotect",
	"mremap",
	"munmap",
	"pkey_mprotect",
	"posix_madvise",
	"process_madvise",
	"remap_file_pages",
	"shmat",
	"shmdt",
	"syscall",
};
struct omh_span omh_entries[OMH_ENTRIES];

/* Relaxed: omh_patches_can_be_trusted() trusts a mismatch only if no survey ran meanwhile. */
static _Atomic uint64_t memorised[OMH_ENTRIES];
/* Each function's start, or zeros where libc lacks it, so that a miss need not ask which. */
static _Atomic(const void *) watched[OMH_ENTRIES];
static const uint64_t zeros;

void omh_entries_find(const struct omh_object *object, struct omh_span spans[OMH_ENTRIES])
{
	for (size_t i = 0; i < OMH_ENTRIES; i++)
		spans[i] = omh_object_symbol(object, omh_entry_names[i]);
}

/* Another library's jump may be longer than the function that it is written over. */
const uint8_t *omh_entry_target(size_t index)
{
	uint8_t *start = omh_entries[index].start;

	return start ? omh_code_jump_target((struct omh_span){ start, omh_patcher.libc.end })
		     : NULL;
}

bool omh_entries_are_half_patched(void)
{
	for (size_t i = 0; i < OMH_ENTRIES; i++)
		if (omh_entries[i].start && omh_entry_target(i) == omh_entries[i].start)
			return true;
	return false;
}

static uint64_t first_bytes(size_t index)
{
	uint64_t word;

	memcpy(&word, atomic_load_explicit(&watched[index], memory_order_relaxed), sizeof(word));
	return word;
}

void omh_entries_memorise(void)
{
	for (size_t i = 0; i < OMH_ENTRIES; i++) {
		watched[i] = omh_entries[i].start ? (const void *)omh_entries[i].start : &zeros;
		atomic_store_explicit(&memorised[i], first_bytes(i), memory_order_relaxed);
	}
}

/* A uprobe runs the file's instruction, which matters only if a jump had replaced that. */
static bool adds_harmless_breakpoint(uint64_t plain, uint64_t probed)
{
	uint8_t *bytes = (uint8_t *)&plain;
	const size_t length = omh_code_breakpoint((uint8_t *)&probed);

	return length &&
	       !memcmp(bytes + length, (uint8_t *)&probed + length, sizeof(plain) - length) &&
	       !omh_code_jump_target((struct omh_span){ bytes, bytes + sizeof(plain) });
}

__attribute__((noinline)) static bool have_only_breakpoints(void)
{
	for (size_t i = 0; i < OMH_ENTRIES; i++) {
		const uint64_t then = atomic_load_explicit(&memorised[i], memory_order_relaxed);
		const uint64_t now = first_bytes(i);

		if (now != then && !adds_harmless_breakpoint(then, now) &&
		    !adds_harmless_breakpoint(now, then))
			return false;
	}
	return true;
}

/* Each miss asks, and nearly always nothing differs, so all are compared before any is judged. */
bool omh_entries_are_unchanged(void)
{
	uint64_t differing = 0;

#pragma GCC unroll 16
	for (size_t i = 0; i < OMH_ENTRIES; i++)
		differing |=
			atomic_load_explicit(&memorised[i], memory_order_relaxed) ^ first_bytes(i);
	return !differing || have_only_breakpoints();
}
