/* Decides what becomes of one object: it is patched, needs no patch, or makes the process blind. */
#include "cover.h"

#include <stdio.h>
#include <string.h>

#include "entries.h"
#include "names.h"
#include "rewrite.h"
#include "sanitizer.h"
#include "scan.h"
#include "state.h"

const char *omh_blame(const char *name, const char *fault)
{
	static char reason[256];

	if (!fault)
		return NULL;
	snprintf(reason, sizeof(reason), "%.100s %s", name, fault);
	return reason;
}

/* An allocator or an interposer. UCX moves the break by itself however it is hooked in. */
static bool replaces_libc(const struct omh_object *object)
{
	for (size_t i = 0; i < OMH_ENTRIES; i++)
		if (omh_object_defines(object, omh_entry_names[i]))
			return true;
	return omh_object_defines(object, "free") || omh_object_defines(object, "ucm_brk_syscall");
}

/* An object is patched whole or not at all, so one whose patches hold needs no second look. */
static bool is_settled(const struct omh_object *object)
{
	struct omh_span text;

	for (size_t i = 0; (text = omh_object_text(object, i)).start; i++) {
		if (omh_sanitizer_is_in(text) && OMH_IS_SANITIZED)
			return true;
		if (omh_sanitizer_is_in(text) && !omh_patcher.sanitizer.start)
			omh_patcher.sanitizer = text;
		if (omh_patches_cover(text))
			return true;
	}
	return false;
}

/* Before glibc 2.34 these are apart from libc, and have its kinds of system call. */
static bool is_part_of_glibc(const struct omh_object *object)
{
	const char *const soname = omh_object_soname(object);

	return !strcmp(soname, "libpthread.so.0") || !strcmp(soname, "librt.so.1") ||
	       !strcmp(soname, "libanl.so.1");
}

static const char *patch_other(const struct omh_object *object)
{
	static struct omh_scan scan;
	const char *fault;

	if (is_settled(object))
		return NULL;
	if (is_part_of_glibc(object))
		return omh_rewrite_glibc(object, NULL, 0);
	fault = omh_scan(object, &scan);
	return fault ? fault : omh_rewrite_sites(scan.sites, scan.count);
}

const char *omh_cover(const struct omh_object *object, bool is_needed)
{
	struct omh_span spans[OMH_ENTRIES];
	const char *fault;

	if (!omh_scan_can_read(object)) {
		omh_patcher_blind(omh_name_of(object), "has segments that cannot be read");
		return NULL;
	}
	fault = omh_name_forbids_survey(object);

	const bool is_libc = omh_object_defines(object, "gnu_get_libc_version");

	if (is_libc || omh_object_defines(object, "_rtld_global")) {
		if (is_libc)
			omh_entries_find(object, spans);
		if (!fault)
			fault = omh_rewrite_glibc(object, spans, is_libc ? OMH_ENTRIES : 0);
		return omh_blame(omh_name_of(object), fault);
	}
	if (!fault && (!omh_patcher_is_blind || is_needed || replaces_libc(object)))
		fault = patch_other(object);
	if (fault)
		omh_patcher_blind(omh_name_of(object), fault);
	return NULL;
}
