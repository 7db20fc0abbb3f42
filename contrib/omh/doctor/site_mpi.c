/* Loads the MPI that the launcher belongs to. omh links none, so that one build serves them all. */
#include <dlfcn.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/launcher.h"
#include "contrib/observe/mpi/mpi_abi.h"
#include "contrib/omh/tool.h"
#include "doctor_mpi.h"

#define VERSION_SIZE 8192 /* the largest MPI_MAX_LIBRARY_VERSION_STRING */
#define STATUS_WORDS 8	  /* more than any ABI's MPI_Status */

static struct {
	int (*init)(int *argc, char ***argv);
	int (*finalize)(void);
	int (*get_version)(char *text, int *length);
	int (*send)(const void *buffer, int count, word type, int peer, int tag, word comm);
	int (*receive)(void *buffer, int count, word type, int peer, int tag, word comm,
		       word *status);
} call;

/* A rank's parent is mpirun or its daemon, in the bin folder of the same installation. */
static void find_launchers_libraries(char folder[static PATH_MAX])
{
	char link[64], path[PATH_MAX] = "";
	char *slash;

	snprintf(link, sizeof(link), "/proc/%d/exe", getppid());
	slash = readlink(link, path, sizeof(path) - 1) > 0 ? strrchr(path, '/') : NULL;
	snprintf(folder, PATH_MAX, "%.*s/../lib/", slash ? (int)(slash - path) : 0, path);
}

static bool load(const char *folder, const char *name)
{
	char path[2 * PATH_MAX];

	snprintf(path, sizeof(path), "%s%s", folder, name);
	return dlopen(path, RTLD_NOW | RTLD_GLOBAL);
}

/* Beside the launcher, and then where the loader looks, as after "module load". */
static bool load_launchers(void)
{
	const bool is_pmix = omh_launcher_read().has_pmix;
	const char *const names[] = { is_pmix ? "libmpi.so.40" : "libmpi.so.12",
				      is_pmix ? "libmpi.so.12" : "libmpich.so.12", "libmpi.so" };
	const size_t count = sizeof(names) / sizeof(*names);
	char folder[PATH_MAX];

	find_launchers_libraries(folder);
	for (size_t i = 0; i < 2 * count; i++)
		if (load(i < count ? folder : "", names[i % count]))
			return true;
	return false;
}

int site_mpi_start(const char *library, struct site_mpi *mpi)
{
	static char version[VERSION_SIZE];
	int length;

	if (library ? !load("", library) : !load_launchers())
		return tool_fail(-1, "cannot load MPI: %s (name its library with --mpi=PATH)",
				 dlerror());
	call.init = mpi_abi_find("MPI_Init");
	call.finalize = mpi_abi_find("MPI_Finalize");
	call.get_version = mpi_abi_find("MPI_Get_library_version");
	call.send = mpi_abi_find("MPI_Ssend");
	call.receive = mpi_abi_find("MPI_Recv");
	if (!call.init || !call.get_version || !mpi_abi())
		return tool_fail(-1, "%s is no MPI with Open MPI's, MPICH's or the standard ABI",
				 library ? library : "the launcher's libmpi");
	if (call.init(NULL, NULL))
		return tool_fail(-1, "MPI_Init failed");
	mpi_abi()->comm_rank(mpi_abi()->comm_world, &mpi->rank);
	mpi_abi()->comm_size(mpi_abi()->comm_world, &mpi->size);
	call.get_version(version, &length);
	/* Its first clause, with each run of blanks as one. */
	length = 0;
	for (const char *c = version;
	     *c && !strchr(",\n", *c) && length < (int)sizeof(mpi->version) - 1; c++)
		if (!strchr(" \t", *c) || !strchr(" \t", c[1]))
			mpi->version[length++] = (char)(*c == '\t' ? ' ' : *c);
	mpi->version[length] = '\0';
	return 0;
}

void site_mpi_send(const void *buffer, size_t length, int peer)
{
	call.send(buffer, (int)length, mpi_abi()->byte, peer, 0, mpi_abi()->comm_world);
}

void site_mpi_receive(void *buffer, size_t length, int peer)
{
	word status[STATUS_WORDS];

	call.receive(buffer, (int)length, mpi_abi()->byte, peer, 0, mpi_abi()->comm_world, status);
}

void site_mpi_end(void)
{
	call.finalize();
}
