/* The objects that are blind by their name or their marks. */
#include "names.h"

#include <errno.h>
#include <string.h>

#include "base/settings.h"

/* The beginnings of the names of NVIDIA's libraries, whose licences forbid disassembly. */
static const char nvidia[][14] = {
	"libacccuda",	"libaccdevice", "libacchost",  "libaccinj",   "libcublas",
	"libcuda",	"libcudnn",	"libcudss",    "libcufft",    "libcufile",
	"libcuinj",	"libcupti",	"libcurand",   "libcusolver", "libcusparse",
	"libcustatev",	"libcutensor",	"libnccl",     "libnpp",      "libnvJitLink",
	"libnvToolsEx", "libnvblas",	"libnvc.",     "libnvcomp",   "libnvcpumat",
	"libnvcuvid",	"libnvf.",	"libnvfatbin", "libnvhpc",    "libnvidia",
	"libnvinfer",	"libnvjpeg",	"libnvomp",    "libnvoptix",  "libnvperf",
	"libnvpl_",	"libnvrtc",	"libnvshmem",  "libnvvm",     "nvshmem_",
	"libEGL_nvidi", "libGLX_nvidi",
};

static bool is_nvidias(const char *name)
{
	for (size_t i = 0; i < sizeof(nvidia) / sizeof(*nvidia); i++)
		if (!strncmp(name, nvidia[i], strlen(nvidia[i])))
			return true;
	return false;
}

const char *omh_name_of(const struct omh_object *object)
{
	const char *slash = strrchr(object->name, '/');

	return slash ? slash + 1 : *object->name ? object->name : program_invocation_short_name;
}

const char *omh_name_forbids_survey(const struct omh_object *object)
{
	const char *const name = omh_name_of(object), *const soname = omh_object_soname(object);

	if (is_nvidias(name) || is_nvidias(soname))
		return "is NVIDIA's, and its licence does not let it be surveyed";
	if (omh_list_names(omh_settings.no_survey, name) ||
	    (*soname && omh_list_names(omh_settings.no_survey, soname)))
		return "is not surveyed, since OMH_NO_SURVEY names it";
	/* A program that links Go in exports none of its symbols, and a build can leave out the
	 * note. A stub would overrun a goroutine's stack. */
	if (omh_object_has_note(object, "Go") || omh_object_defines(object, "_cgo_topofstack"))
		return "holds the Go runtime, which releases memory without libc";
	return NULL;
}
