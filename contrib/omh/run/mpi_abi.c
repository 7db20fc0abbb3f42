#include "mpi_abi.h"

#include <dlfcn.h>
#include <link.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>

#include "component.h"

static struct mpi_abi abi;

/* Python and other hosts load MPI with RTLD_LOCAL, where only a handle finds it. */
static void *find_local(const char *name)
{
	struct link_map *map = NULL;
	Dl_info self, found;

	dladdr(&abi, &self);
	dlinfo(dlopen(NULL, RTLD_LAZY), RTLD_DI_LINKMAP, &map);
	for (; map; map = map->l_next) {
		void *object = *map->l_name ? dlopen(map->l_name, RTLD_LAZY | RTLD_NOLOAD) : NULL;
		void *symbol = object ? dlsym(object, name) : NULL;

		/* The object is left open, since the symbol is kept. */
		if (symbol && dladdr(symbol, &found) && found.dli_fbase != self.dli_fbase)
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

	return symbol ? symbol : find_local(name);
}

static bool is_mpich(void)
{
	static char version[8192]; /* MPICH's MPI_MAX_LIBRARY_VERSION_STRING, the largest */
	int (*get_version)(char *, int *) = mpi_abi_find("PMPI_Get_library_version");
	Dl_info library;
	int length;

	if (!get_version || get_version(version, &length))
		return false;
	/* MPICH can also be built with the standard ABI, whose handles differ. */
	if (dladdr((void *)get_version, &library) && strstr(library.dli_fname, "mpi_abi"))
		return false;
	return strstr(version, "MPICH") || strstr(version, "Intel(R) MPI");
}

static void identify(void)
{
	/* The program may hold the copy of Open MPI's objects that everyone uses. */
	void *no_op = dlsym(RTLD_DEFAULT, "ompi_mpi_op_no_op");

	if (no_op || (no_op = mpi_abi_find("ompi_mpi_op_no_op"))) {
		abi = (struct mpi_abi){ .handle_mask = UINTPTR_MAX,
					.in_place = 1,
					.no_op = (word)no_op,
					.proc_null = -2,
					.root = -4,
					.cartesian = 1,
					.graph = 2 };
	} else if (is_mpich()) {
		abi = (struct mpi_abi){ .handle_mask = UINT32_MAX,
					.in_place = UINTPTR_MAX,
					.no_op = 0x5800000e,
					.proc_null = -1,
					.root = -3,
					.cartesian = 2,
					.graph = 1 };
	} else {
		omh_warn("buffers are not traced",
			 "this MPI has the ABI of neither Open MPI nor MPICH");
		return;
	}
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
