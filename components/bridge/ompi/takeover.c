/*
 * Puts our cache in the place of Open MPI's grdma. Transports ask for that component by name, and
 * 5.0 builds it in, so it stays, and we replace the function with which it creates a module.
 *
 * Whichever of our components opens first does this. Stock grdma must not get our events: it walks
 * its tree with no lock while other threads change it, so each further event risks a crash.
 */
#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "door.h"
#include "ompi.h"

#define KEEPS_ITS_OWN "Open MPI keeps its own cache"
#define GRDMA "mca_rcache_grdma_component"

static struct abi_rcache *(*stock_create)(struct abi_transport *transport);

void omh_ompi_give_up(void)
{
	char why[OMH_CAUSE_SIZE];
	const int *leave_pinned;

	snprintf(why, sizeof(why), "%s", omh_last_error());
	leave_pinned = omh_bridge_symbol(OMH_OMPI_LIBRARY, "opal_leave_pinned");
	/* Where the user has turned it off, it keeps nothing that can go stale. */
	if (!leave_pinned || *leave_pinned != 0)
		omh_report_unprotected(OMH_RUNTIME_OPEN_MPI, KEEPS_ITS_OWN, why);
}

static struct abi_rcache *create(struct abi_transport *transport)
{
	struct abi_rcache *stock = stock_create(transport), *ours;

	if (!stock)
		return NULL;
	ours = omh_ompi_module_create(transport, stock);
	if (ours)
		return ours;
	if (omh_opal_leaves_pinned())
		omh_report_unprotected(OMH_RUNTIME_OPEN_MPI, KEEPS_ITS_OWN, omh_last_error());
	return stock;
}

/* It is built in, or a module, which then stays loaded. */
static struct abi_rcache_component *loaded_grdma(void)
{
	struct abi_rcache_component *grdma = omh_bridge_symbol(OMH_OMPI_LIBRARY, GRDMA);

	return grdma ? grdma : omh_bridge_symbol("mca_rcache_grdma", GRDMA);
}

/* Has Open MPI find the module, and undoes that, so as not to move when it reads its settings. */
static int load_grdma(struct abi_rcache_component **grdma)
{
	if (omh_opal.load_framework(omh_opal.rcache_framework, 0) != ABI_SUCCESS)
		return omh_set_error(-EINVAL,
				     "Open MPI cannot load its caches (check --mca rcache)");
	*grdma = loaded_grdma();
	omh_opal.close_framework(omh_opal.rcache_framework);
	return 0;
}

int omh_ompi_take_over(bool caches_are_loaded)
{
	struct abi_rcache_component *grdma;
	int error = omh_opal_find();

	if (error)
		return error;
	grdma = loaded_grdma();
	if (!grdma && !caches_are_loaded)
		error = load_grdma(&grdma);
	/* There may be no grdma, or another of our components may have been here. */
	if (grdma && grdma->create != create) {
		stock_create = grdma->create;
		grdma->create = create;
	}
	return error;
}

/* A path of components that the user has set may leave ours out, and then they are not needed. */
struct abi_rcache *omh_bridge_ompi_create(omh_ompi_create_fn *next, const char *name, void *data,
					  void *transport)
{
	if (!stock_create && strcmp(name, "grdma") == 0 && omh_ompi_take_over(true) != 0)
		omh_ompi_give_up();
	return next(name, data, transport);
}
