/* Finds the program's MPI, tells which of three ABIs it has, and knows when it was bypassed. */
#include "mpi_abi.h"

#include <dlfcn.h>
#include <link.h>
#include <pthread.h>
#include <string.h>

#include "private.h"

static struct mpi_abi abi;
static _Atomic bool saw_init;
static pthread_mutex_t unseen_lock = PTHREAD_MUTEX_INITIALIZER;
static char unseen[MPI_UNSEEN_KEPT][MPI_UNSEEN_SIZE];
static _Atomic size_t unseen_count;

bool mpi_abi_is_ours(const void *address)
{
	/* The linker's names for the two ends of this library. */
	extern const char __ehdr_start[] __attribute__((visibility("hidden")));
	extern const char _etext[] __attribute__((visibility("hidden")));

	return (word)address >= (word)__ehdr_start && (word)address < (word)_etext;
}

/* Python and other hosts load MPI with RTLD_LOCAL, where only a handle finds it. Only files
 * whose names begin with prefix are opened. */
static void *find_local(const char *name, const char *prefix)
{
	struct link_map *map = NULL;

	dlinfo(dlopen(NULL, RTLD_LAZY), RTLD_DI_LINKMAP, &map);
	for (; map; map = map->l_next) {
		const bool is_wanted =
			*map->l_name && !strncmp(basename(map->l_name), prefix, strlen(prefix));
		void *object = is_wanted ? dlopen(map->l_name, RTLD_LAZY | RTLD_NOLOAD) : NULL;
		void *symbol = object ? dlsym(object, name) : NULL;

		/* The object is left open, since the symbol is kept. */
		if (symbol && !mpi_abi_is_ours(symbol))
			return symbol;
		if (object)
			dlclose(object);
	}
	dlerror();
	return NULL;
}

void *mpi_abi_find(const char *name)
{
	void *symbol = dlsym(RTLD_NEXT, name);

	return symbol ? symbol : find_local(name, "");
}

/* The program may hold the copy of Open MPI's objects that everyone uses. */
static word find_object(const char *name)
{
	void *object = dlsym(RTLD_DEFAULT, name);

	return (word)(object ? object : mpi_abi_find(name));
}

/* The constants are those of each ABI's mpi.h. */
static bool choose_constants(void)
{
	int (*get_version)(int *major, int *minor) = mpi_abi_find("PMPI_Abi_get_version");
	void *function = mpi_abi_find("PMPI_Comm_rank"); /* omh protect has a PMPI_Init too */
	int major = 0, minor;
	Dl_info library;

	/* Asked first, since a library of the standard ABI may link a native one. */
	if (get_version && !get_version(&major, &minor) && major == 1)
		abi = (struct mpi_abi){ .handle_mask = UINTPTR_MAX,
					.in_place = 1,
					.no_op = 0x3d,
					.comm_world = 0x101,
					.comm_null = 0x100,
					.byte = 0x247,
					.proc_null = -3,
					.root = -4,
					.cartesian = 211,
					.graph = 212,
					.status_size = 32 };
	else if (major > 1 || !function ||
		 (dladdr(function, &library) && strstr(basename(library.dli_fname), "mpi_abi")))
		return false; /* a later version of it, or a draft */
	else if (find_object("ompi_mpi_op_no_op"))
		abi = (struct mpi_abi){ .handle_mask = UINTPTR_MAX,
					.in_place = 1,
					.no_op = find_object("ompi_mpi_op_no_op"),
					.comm_world = find_object("ompi_mpi_comm_world"),
					.comm_null = find_object("ompi_mpi_comm_null"),
					.byte = find_object("ompi_mpi_byte"),
					.proc_null = -2,
					.root = -4,
					.cartesian = 1,
					.graph = 2,
					.status_size = 24 };
	else if (mpi_abi_find("MPIR_Dup_fn")) /* MPI_DUP_FN, also in MVAPICH and Intel's */
		abi = (struct mpi_abi){ .handle_mask = UINT32_MAX,
					.in_place = UINTPTR_MAX,
					.no_op = 0x5800000e,
					.comm_world = 0x44000000,
					.comm_null = 0x04000000,
					.byte = 0x4c00010d,
					.proc_null = -1,
					.root = -3,
					.cartesian = 2,
					.graph = 1,
					.status_size = 20 };
	return abi.handle_mask;
}

static void identify(void)
{
	if (!choose_constants()) {
		static const char why[] =
			"this MPI's ABI is not Open MPI's, MPICH's or the standard one";

		mpi_note_unseen(why);
		omh_warn("MPI's buffers are not seen", why);
		return;
	}
	abi.type_size = mpi_abi_find("PMPI_Type_size_x");
	abi.type_extent = mpi_abi_find("PMPI_Type_get_extent");
	abi.type_true_extent = mpi_abi_find("PMPI_Type_get_true_extent");
	abi.comm_rank = mpi_abi_find("PMPI_Comm_rank");
	abi.comm_size = mpi_abi_find("PMPI_Comm_size");
	abi.comm_remote_size = mpi_abi_find("PMPI_Comm_remote_size");
	abi.comm_is_inter = mpi_abi_find("PMPI_Comm_test_inter");
	abi.topology = mpi_abi_find("PMPI_Topo_test");
	abi.cartesian_dimensions = mpi_abi_find("PMPI_Cartdim_get");
	abi.graph_degree = mpi_abi_find("PMPI_Graph_neighbors_count");
	abi.distributed_degrees = mpi_abi_find("PMPI_Dist_graph_neighbors_count");
}

const struct mpi_abi *mpi_abi(void)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	pthread_once(&once, identify);
	return abi.handle_mask ? &abi : NULL;
}

word mpi_abi_handle(word array, int i)
{
	return abi.handle_mask == UINT32_MAX ? ((const uint32_t *)array)[i]
					     : ((const word *)array)[i];
}

void mpi_note_init(void)
{
	saw_init = true;
}

void mpi_note_unseen(const char *why)
{
	size_t i = 0;

	pthread_mutex_lock(&unseen_lock);
	while (i < unseen_count && strncmp(unseen[i], why, MPI_UNSEEN_SIZE - 1) != 0)
		i++;
	if (i == unseen_count && i < MPI_UNSEEN_KEPT) {
		memccpy(unseen[i], why, '\0', MPI_UNSEEN_SIZE - 1);
		unseen_count++;
	}
	pthread_mutex_unlock(&unseen_lock);
}

static bool has_started(void)
{
	int (*ask)(int *answer) = dlsym(RTLD_NEXT, "PMPI_Initialized");
	int answer = 0;

	/* At exit, opening a library whose destructors have run would run its constructors again.
	 */
	if (!ask)
		ask = find_local("PMPI_Initialized", "libmpi");
	return ask && !ask(&answer) && answer;
}

void mpi_each_unseen(void (*tell)(const char *why))
{
	for (size_t i = 0; i < unseen_count; i++)
		tell(unseen[i]);
	if (!saw_init && has_started())
		tell("the program looks up MPI's functions by itself, as with dlsym, so omh cannot see its calls (link it with MPI instead)");
}
