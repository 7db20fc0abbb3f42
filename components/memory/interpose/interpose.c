/*
 * Sees the memory calls that the program and its libraries make by name, and writes no code. It
 * misses those that libc and the loader make for themselves, so it admits only what it saw mapped.
 */
#include "config.h"

#include "interpose.h"

#include <link.h>
#include <pthread.h>
#include <sys/mman.h>
#include <unistd.h>

#include "components/memory/common/calls.h"
#include "components/memory/common/owned.h"

#define BYPASSED "a library opened with RTLD_DEEPBIND or dlmopen calls libc directly"

OMH_TLS enum omh_context omh_interpose_context;
omh_futile_fn *_Atomic omh_interpose_futile;
_Atomic bool omh_interpose_is_open, omh_interpose_saw_dontfork;
static _Atomic bool is_bypassed;

void omh_interpose_bypassed(void)
{
	if (!atomic_exchange(&is_bypassed, true) && omh_interpose_is_open)
		omh_hook_lost(&omh_memory_interpose, BYPASSED);
}

/* The first object is the program, which is never unloaded. */
static int own_static_data(struct dl_phdr_info *object, size_t size, void *unused)
{
	const uintptr_t last_byte = (uintptr_t)getpagesize() - 1;

	(void)size, (void)unused;
	for (size_t i = 0; i < object->dlpi_phnum; i++) {
		const ElfW(Phdr) *segment = &object->dlpi_phdr[i];
		const uintptr_t start = object->dlpi_addr + segment->p_vaddr;
		const uintptr_t end = (start + segment->p_memsz + last_byte) & ~last_byte;

		if (segment->p_type == PT_LOAD)
			omh_owned_add(start & ~last_byte, end - (start & ~last_byte));
	}
	return 1;
}

/* libc could put a stack in the hole that MADV_DONTFORK leaves. */
static void forget_holes(void)
{
	if (omh_interpose_saw_dontfork)
		omh_owned_remove(0, SIZE_MAX);
}

__attribute__((constructor)) static void start_owning(void)
{
	dl_iterate_phdr(own_static_data, NULL);
	pthread_atfork(NULL, NULL, forget_holes);
}

static void *_Atomic programs_munmap;

static void interpose_prepare(void)
{
	programs_munmap = omh_global_symbol("munmap");
}

static const char *interpose_open(void)
{
	omh_call_study_kernel();
	/* Set first, so that either this thread or omh_interpose_bypassed sees the other. */
	omh_interpose_is_open = true;
	if (!is_bypassed)
		return NULL;
	omh_interpose_is_open = false;
	return BYPASSED;
}

static void interpose_close(void)
{
	omh_interpose_is_open = false;
}

static const char *interpose_self_test(void)
{
	const size_t length = (size_t)getpagesize();
	int (*unmap)(void *, size_t) = atomic_load(&programs_munmap);
	void *page;

	if (!unmap)
		return "the program is linked statically";
	page = mmap(NULL, length, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	if (page == MAP_FAILED)
		return "cannot map a page to test with";
	omh_probe_arm((uintptr_t)page, length);
	unmap(page, length);
	if (omh_probe_seen())
		return NULL;
	omh_owned_remove((uintptr_t)page, length);
	return "the program's munmap is not ours (link libopal_memhooks_interpose, or preload it)";
}

static bool interpose_admit(uintptr_t start, size_t length)
{
	return omh_hook_others_see(&omh_memory_interpose) & OMH_SEES_CALLS ||
	       omh_owned_covers(start, length);
}

const struct omh_memory_component omh_memory_interpose = {
	.name = "interpose",
	.version = PACKAGE_VERSION,
	.priority = 30,
	.support = OMH_SUPPORT_RELEASE | OMH_SUPPORT_BEFORE | OMH_SUPPORT_ALLOC,
	.sees = OMH_SEES_CALLS,
	.checkpointable = true,
	.open = interpose_open,
	.close = interpose_close,
	.prepare = interpose_prepare,
	.self_test = interpose_self_test,
	.admit = interpose_admit,
};
