/*
 * Gives a job on shared memory the registrations that it would make on an RDMA adapter, and counts
 * them. Preloaded into Open MPI 4.1, it takes each large contiguous message, those of collectives
 * too, through the job's own cache: grdma, or ours under omh protect. It pins nothing.
 */
#include <dlfcn.h>
#include <err.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>

#include <ompi_config.h>

#include <ompi/datatype/ompi_datatype.h>
#include <ompi/mca/pml/pml.h>
#include <ompi/runtime/mpiruntime.h>
#include <opal/mca/rcache/base/base.h>

#define EAGER_LIMIT ((size_t)32 << 10)

static mca_pml_base_module_t stock;
static mca_rcache_base_module_t *rcache;
static atomic_size_t registrations;

static int count(void *context, void *base, size_t size, mca_rcache_base_registration_t *region)
{
	(void)context, (void)base, (void)size, (void)region;
	registrations++;
	return OPAL_SUCCESS;
}

static int forget(void *context, mca_rcache_base_registration_t *region)
{
	(void)context, (void)region;
	return OPAL_SUCCESS;
}

static void look_up(const void *buffer, size_t items, const ompi_datatype_t *type)
{
	const size_t bytes = items * type->super.size;
	mca_rcache_base_registration_t *region;

	if (bytes >= EAGER_LIMIT && type->super.flags & OPAL_DATATYPE_FLAG_NO_GAPS &&
	    (rcache->rcache_register(rcache, (char *)buffer + type->super.true_lb, bytes, 0,
				     MCA_RCACHE_ACCESS_ANY, &region) ||
	     rcache->rcache_deregister(rcache, region)))
		errx(EXIT_FAILURE, "the registration cache refused %zu bytes", bytes);
}

#define LIST(...) __VA_ARGS__
#define METERED(name, pointer, parameters, arguments)                                              \
	static int metered_##name(pointer buffer, size_t items, ompi_datatype_t *type, int peer,   \
				  int tag, LIST parameters)                                        \
	{                                                                                          \
		look_up(buffer, items, type);                                                      \
		return stock.pml_##name(buffer, items, type, peer, tag, LIST arguments);           \
	}

METERED(send, const void *, (mca_pml_base_send_mode_t mode, MPI_Comm comm), (mode, comm))
METERED(isend, const void *, (mca_pml_base_send_mode_t mode, MPI_Comm comm, MPI_Request *request),
	(mode, comm, request))
METERED(recv, void *, (MPI_Comm comm, MPI_Status *status), (comm, status))
METERED(irecv, void *, (MPI_Comm comm, MPI_Request *request), (comm, request))

static void print_count(void)
{
	fprintf(stderr, "meter: %zu registrations\n", (size_t)registrations);
}

/* Every language's MPI_Init comes here. */
int ompi_mpi_init(int argc, char **argv, int requested, int *provided, bool reinit_ok)
{
	static char name[] = "meter";
	mca_rcache_base_resources_t resources = {
		.cache_name = name,
		.sizeof_reg = sizeof(mca_rcache_base_registration_t),
		.register_mem = count,
		.deregister_mem = forget,
	};
	__typeof__(ompi_mpi_init) *const next = dlsym(RTLD_NEXT, __func__);
	const int error = next(argc, argv, requested, provided, reinit_ok);

	if (error)
		return error;
	rcache = mca_rcache_base_module_create("grdma", NULL, &resources);
	if (!rcache)
		errx(EXIT_FAILURE, "this Open MPI has no registration cache");
	stock = mca_pml;
	mca_pml.pml_send = metered_send;
	mca_pml.pml_isend = metered_isend;
	mca_pml.pml_recv = metered_recv;
	mca_pml.pml_irecv = metered_irecv;
	return atexit(print_count);
}
