/* Recognises a runtime that bypasses libc by its marks in an object. Under the loader's lock. */
#include "runtimes.h"

#include "private.h"

/* A program that links Go in exports none of its symbols, and a build can leave out the note. */
static bool holds_go(const struct omh_object *object)
{
	return omh_object_has_note(object, "Go") ||
	       omh_object_symbol(object, "_cgo_topofstack").start;
}

void omh_call_warn_of_runtime(const struct omh_object *object)
{
	if (!omh_strict_mode() && holds_go(object))
		omh_warn(
			"registrations of buffers in Go's heap can go stale",
			"the Go runtime in this process releases memory without libc (set OMH_STRICT=1)");
}

static int look_at(struct dl_phdr_info *info, size_t size, void *unused)
{
	(void)size, (void)unused;
	omh_call_warn_of_runtime(&(struct omh_object){ info->dlpi_name, info->dlpi_addr,
						       info->dlpi_phdr, info->dlpi_phnum });
	return 0;
}

void omh_call_warn_of_runtimes(void)
{
	dl_iterate_phdr(look_at, NULL);
}
