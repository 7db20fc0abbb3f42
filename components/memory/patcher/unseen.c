/*
 * Generated code is never read, since it can change at any time, and neither are a ring's requests,
 * one of which is madvise. So each makes the process blind, unless it is this project's own.
 */
#include "unseen.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>

#include "code.h"
#include "components/memory/common/own.h"
#include "private.h"
#include "state.h"

#define CODE "generated-code"
#define NOT_READ "(from a JIT compiler, or for a callback of libffi) is not surveyed"
#define RING "io_uring"
#define MAY_ADVISE "can discard memory with no system call"
#define RING_NAME "anon_inode:[io_uring]"
#define RING_REQUESTS_OFFSET 0x10000000
#define RING_IDLE_INDEX 4 /* of sq_thread_idle, in struct io_uring_params */
#define LARGEST_GUARD ((size_t)64 << 10)

static bool is_own_code(uintptr_t start, uintptr_t end)
{
	for (uintptr_t page = start; page < end; page += omh_page_size) {
		const uint64_t *mark = (const uint64_t *)page + OMH_OWN_CODE_INDEX;

		if (!omh_call_can_read(mark) || *mark != OMH_OWN_CODE)
			return false;
	}
	return true;
}

static bool is_harmless_protection(uintptr_t start, uintptr_t end, uintptr_t rights)
{
	/* Hook libraries write there, and it is surveyed again when they have done. */
	if (start >= omh_page_down((uintptr_t)omh_patcher.libc.start) &&
	    end <= omh_page_up((uintptr_t)omh_patcher.libc.end))
		return true;
	/* Where a program needs executable stacks, as Fortran's internal procedures can, they hold
	 * only the compiler's trampolines. libc maps one, and then opens all of it but the guard.
	 */
	if (end == omh_patcher_newest_stack_end && rights & PROT_WRITE) {
		omh_patcher_newest_stack_end = 0;
		return true;
	}
	return !(rights & PROT_WRITE) && is_own_code(start, end);
}

void omh_unseen_before_code(const struct omh_call *call)
{
	const uintptr_t *args = call->args;

	if (omh_call_protects(call) ? is_harmless_protection(args[0], args[0] + args[1], args[2])
				    : call->number == SYS_mmap && args[3] & MAP_STACK)
		return;
	omh_patcher_blind(CODE, NOT_READ);
}

void omh_unseen_after_ring(const struct omh_call *call)
{
	if (((const uint32_t *)call->args[1])[RING_IDLE_INDEX] != OMH_OWN_RING_IDLE)
		omh_patcher_blind(RING, MAY_ADVISE);
}

struct census {
	const struct omh_span *texts;
	size_t text_count, rings, stacks;
	struct omh_span previous_guard;
	bool has_code, has_executable_stack;
};

/* The kernel joins neighbouring mappings, so this one may hold several texts and pages of stubs. */
static bool is_surveyed(const struct census *census, uintptr_t start, uintptr_t end)
{
	while (start < end) {
		uintptr_t next = start;

		for (size_t i = 0; i < census->text_count && next == start; i++)
			if (start >= omh_page_down((uintptr_t)census->texts[i].start) &&
			    start < (uintptr_t)census->texts[i].end)
				next = omh_page_up((uintptr_t)census->texts[i].end);
		if (next == start && !is_own_code(start, next += omh_page_size))
			return false;
		start = next;
	}
	return true;
}

static bool is_sigreturn(long number)
{
	return number == SYS_rt_sigreturn;
}

static bool is_not_sigreturn(long number)
{
	return number != SYS_rt_sigreturn;
}

/* QEMU's user-mode emulator has a page of that in place of a vDSO. */
static bool only_returns_from_signals(const struct omh_mapping *mapping)
{
	const struct omh_span page = { (uint8_t *)mapping->start, (uint8_t *)mapping->end };
	const uint8_t *call;

	if (!mapping->anonymous || !mapping->readable || omh_span_length(page) != omh_page_size ||
	    !omh_call_can_read(page.start) || !(call = omh_code_find_call(page)))
		return false;
	return !omh_code_is_stray_call(page, call, is_not_sigreturn) &&
	       omh_code_is_stray_call(page, call, is_sigreturn) &&
	       !omh_code_find_call((struct omh_span){ (uint8_t *)call + 1, page.end });
}

static bool is_kernels(const char *name)
{
	return !strcmp(name, "[vdso]") || !strcmp(name, "[vsyscall]") ||
	       !strncmp(name, "[uprobes", 8);
}

static bool count_mapping(const struct omh_mapping *mapping, void *arg)
{
	struct census *census = arg;
	const bool is_guarded = (uintptr_t)census->previous_guard.end == mapping->start &&
				omh_span_length(census->previous_guard) <= LARGEST_GUARD;

	if (!mapping->readable && !mapping->executable)
		census->previous_guard =
			(struct omh_span){ (uint8_t *)mapping->start, (uint8_t *)mapping->end };
	if (mapping->offset == RING_REQUESTS_OFFSET && !strcmp(mapping->name, RING_NAME))
		census->rings++;
	if (!mapping->executable || is_kernels(mapping->name))
		return true;
	if (!strcmp(mapping->name, "[stack]"))
		census->has_executable_stack = true;
	else if (mapping->writable && mapping->anonymous && is_guarded)
		census->stacks++;
	else if (mapping->writable || !(is_surveyed(census, mapping->start, mapping->end) ||
					only_returns_from_signals(mapping)))
		census->has_code = true;
	return true;
}

/* How many descriptors are our own rings, or -1 if any is another. A ring need not be mapped. */
static long count_own_rings(uintptr_t folder)
{
	_Alignas(struct dirent64) char entries[2048];
	long count = 0, size;

	while ((size = omh_syscall(SYS_getdents64, folder, (uintptr_t)entries, sizeof(entries), 0,
				   0, 0)) > 0) {
		for (const char *at = entries; at < entries + size;) {
			const struct dirent64 *entry = (const void *)at;
			char name[sizeof(RING_NAME)] = "";

			at += entry->d_reclen; // NOLINT(clang-analyzer-core.*): the call filled it
			if (entry->d_type != DT_LNK ||
			    omh_syscall(SYS_readlinkat, folder, (uintptr_t)entry->d_name,
					(uintptr_t)name, sizeof(name), 0, 0) != sizeof(name) - 1 ||
			    strcmp(name, RING_NAME) != 0)
				continue;
			if (omh_syscall(SYS_fcntl, strtoul(entry->d_name, NULL, 10), F_GETSIG, 0, 0,
					0, 0) != OMH_OWN_RING_SIGNAL)
				return -1;
			count++;
		}
	}
	return size ? -1 : count;
}

/* A kernel without thread-self is older than io_uring. */
static bool has_other_ring(size_t mapped)
{
	const long folder = omh_syscall(SYS_openat, 0, (uintptr_t) "/proc/thread-self/fd",
					O_RDONLY | O_DIRECTORY | O_CLOEXEC, 0, 0, 0);

	if (folder < 0)
		return mapped;

	const long own = count_own_rings((uintptr_t)folder);

	omh_syscall(SYS_close, (uintptr_t)folder, 0, 0, 0, 0, 0);
	return own < (long)mapped;
}

void omh_unseen_look_for(const struct omh_span *texts, size_t count)
{
	struct census census = { .texts = texts, .text_count = count };

	if (!omh_maps_walk(0, count_mapping, &census))
		omh_patcher_blind(CODE,
				  "cannot be ruled out, since /proc/self/maps cannot be read");
	else if (census.has_code || (census.stacks && !census.has_executable_stack))
		omh_patcher_blind(CODE, NOT_READ);
	if (has_other_ring(census.rings))
		omh_patcher_blind(RING, MAY_ADVISE);
}
