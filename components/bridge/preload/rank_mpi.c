/* The doors by which a process starts MPI, and so becomes a rank. */
#include "door.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "components/bridge/job/loaded.h"
#include "rank.h"
#include "switches.h"

/* MPI_ERR_OTHER in Open MPI and the standard ABI, and an error in any MPI. */
#define NO_MPI 16

/* The hooks count what malloc gives back, and find the level, in a job with no cache too. */
static int after_start(int result)
{
	__typeof__(omh_report_hooks) *start_hooks = result ? NULL : door_bridge("omh_report_hooks");

	if (start_hooks)
		start_hooks();
	return result;
}

/* Each argument is a pointer, or an integer that is passed as one would be. */
#define MPI_DOOR(function, parameters, arguments)                                                  \
	int door_##function parameters;                                                            \
	DOOR(door_##function, #function DOOR_UNVERSIONED)                                          \
	int door_##function parameters                                                             \
	{                                                                                          \
		static struct door door = { .library = "libmpi", .name = #function };              \
		__typeof__(door_##function) *next = DOOR_NEXT(&door);                              \
                                                                                                   \
		if (!next)                                                                         \
			return NO_MPI;                                                             \
		rank_become(JOB_MPI);                                                              \
		return after_start(next arguments);                                                \
	}

/* Fortran's bindings and profiling tools call the second name. */
MPI_DOOR(MPI_Init, (int *argc, char ***argv), (argc, argv))
MPI_DOOR(PMPI_Init, (int *argc, char ***argv), (argc, argv))
MPI_DOOR(MPI_Init_thread, (int *argc, char ***argv, int wanted, int *given),
	 (argc, argv, wanted, given))
MPI_DOOR(PMPI_Init_thread, (int *argc, char ***argv, int wanted, int *given),
	 (argc, argv, wanted, given))
MPI_DOOR(MPI_Session_init, (void *info, void *handler, void *session), (info, handler, session))
MPI_DOOR(PMPI_Session_init, (void *info, void *handler, void *session), (info, handler, session))

/* The folder of our Open MPI components: as installed, or else in a build tree. */
static bool find_components(char folder[static PATH_MAX])
{
	static const char *const places[] = { "opal_memhooks/openmpi/", "" };
	Dl_info self;
	int length;

	if (!dladdr((const void *)find_components, &self))
		return false;
	length = (int)(basename(self.dli_fname) - self.dli_fname);
	for (size_t i = 0; i < sizeof(places) / sizeof(*places); i++) {
		snprintf(folder, PATH_MAX, "%.*s%smca_rcache_omh.so", length, self.dli_fname,
			 places[i]);
		if (access(folder, R_OK) == 0) {
			*basename(folder) = '\0';
			return true;
		}
	}
	return false;
}

/*
 * Not through OMPI_MCA_mca_base_component_path: that would override the site's parameter files, and
 * Open MPI reads no further than a folder that is missing, as ours may be in a container.
 */
static void add_components(const void *opal_function)
{
	void *opal = omh_loaded_keep(opal_function);
	int (*add)(const char *) = opal ? dlsym(opal, "mca_base_component_repository_add") : NULL;
	char folder[PATH_MAX];

	/* Open MPI would complain of each component that it cannot load. */
	if (add && door_bridge("omh_report_hooks") && find_components(folder))
		add(folder);
}

/* mpirun, mpicc and ompi_info call it too, but not from the MPI library. */
static bool is_in_mpi(const void *caller)
{
	Dl_info info;

	return dladdr(caller, &info) && strncmp(basename(info.dli_fname), "lib", 3) == 0 &&
	       strstr(basename(info.dli_fname), "mpi");
}

/* Open MPI's first step, also in a program that finds MPI_Init with dlsym, as Julia's do. */
int door_opal_init_util(int *argc, char ***argv);
DOOR(door_opal_init_util, "opal_init_util" DOOR_UNVERSIONED)
int door_opal_init_util(int *argc, char ***argv)
{
	static struct door door = { .library = "libopen-pal", .name = "opal_init_util" };
	__typeof__(door_opal_init_util) *next = DOOR_NEXT(&door);
	const int result = next ? next(argc, argv) : -1;

	if (!result && switch_is_on(SWITCH_PROTECT) && is_in_mpi(__builtin_return_address(0))) {
		rank_become(JOB_MPI);
		add_components(next);
	}
	return result;
}
