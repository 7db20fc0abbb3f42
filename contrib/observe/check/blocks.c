/*
 * A block that is freed mostly keeps its pages, so no release event tells of it. The ptmalloc
 * component would, but at ten times the cost of a small free; these wrappers do nothing unless MPI
 * is using some buffer. They serve any allocator that the loader finds after us.
 */
#include "blocks.h"

#include <dlfcn.h>
#include <malloc.h>
#include <stdlib.h>
#include <string.h>

#include "busy.h"
#include "contrib/observe/mpi/site.h"

static void (*_Atomic next_free)(void *block);
static void *(*_Atomic next_realloc)(void *block, size_t size);

void blocks_note_rivals(void)
{
	void (*first_free)(void *block) = dlsym(RTLD_DEFAULT, "free");
	const char *deleter = site_module(dlsym(RTLD_DEFAULT, "_ZdlPv"), &(uintptr_t){ 0 });

	dlerror();
	/* The program may have freed nothing yet. This arrives below unless another comes first. */
	first_free(NULL);
	if (!next_free)
		checker_fall_short(
			"free was not seen, since the program has an allocator that comes "
			"before the checker (link it as a shared library instead)");
	/* The C++ libraries' own operator delete calls free. */
	if (deleter && !strstr(basename(deleter), "c++"))
		checker_note_gap(CHECK_GAP_DELETE);
}

static void ending(void *block, const char *route)
{
	if (block && busy_moment() && !mpi_depth)
		busy_released((uintptr_t)block, (uintptr_t)block + malloc_usable_size(block),
			      route);
}

void free(void *block)
{
	/* Volatile, since libc's headers say that dlsym never calls back. What it frees is leaked.
	 */
	static OMH_TLS volatile bool is_finding;

	if (!next_free) {
		if (is_finding)
			return;
		is_finding = true;
		next_free = dlsym(RTLD_NEXT, "free");
		is_finding = false;
	}
	ending(block, "free");
	atomic_load (&next_free)(block);
}

/* The old block ends even if the new one has its address. */
void *realloc(void *block, size_t size)
{
	if (!next_realloc)
		next_realloc = dlsym(RTLD_NEXT, "realloc");
	ending(block, "realloc");
	return atomic_load(&next_realloc)(block, size);
}
