/*
 * libgcc's unwinder calls malloc to sort the frames that a JIT compiler has registered, and a hook
 * may hold malloc's lock. So hooks stop unwinding for good before the first such registration.
 */
#include "jit.h"

#include <dlfcn.h>
#include <stdatomic.h>
#include <unistd.h>

#define PATIENCE_MS 1000

static atomic_bool has_jit;
static atomic_uint unwinders;

bool unwind_begin(void)
{
	atomic_fetch_add(&unwinders, 1);
	if (!atomic_load(&has_jit))
		return true;
	unwind_end();
	return false;
}

void unwind_end(void)
{
	atomic_fetch_sub(&unwinders, 1);
}

void __register_frame(void *frames)
{
	void (*next)(void *frames) = dlsym(RTLD_NEXT, __func__);
	Dl_info caller;
	void *library;

	/* Not for ever: after a fork, the count may be of a thread that is gone. */
	if (!atomic_exchange(&has_jit, true))
		for (int i = 0; i < PATIENCE_MS && atomic_load(&unwinders); i++)
			usleep(1000);
	/* A compiler that was loaded with RTLD_LOCAL has an unwinder that only its handle finds. */
	if (!next && dladdr(__builtin_return_address(0), &caller) &&
	    (library = dlopen(caller.dli_fname, RTLD_LAZY | RTLD_NOLOAD))) {
		next = dlsym(library, __func__);
		dlclose(library);
	}
	/* After a tail call the caller is unknown, and its unwinder is most likely libgcc's. */
	if (!next && (library = dlopen("libgcc_s.so.1", RTLD_LAZY)))
		next = dlsym(library, __func__);
	if (next)
		next(frames);
}
