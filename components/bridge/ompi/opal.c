/* Finds what the components use in the Open MPI that has loaded them, and checks its layout. */
#include <errno.h>
#include <string.h>

#include "components/bridge/job/loaded.h"
#include "ompi.h"

struct omh_opal omh_opal;

/* Every field here is a pointer. */
static const struct symbol {
	const char *name;
	void *field;
} symbols[] = {
	{ "opal_leave_pinned", &omh_opal.leave_pinned },
	{ "opal_leave_pinned_pipeline", &omh_opal.leave_pinned_pipeline },
	{ "opal_uses_threads", &omh_opal.uses_threads },
	{ "opal_mem_hooks_release_hook", &omh_opal.release_hook },
	{ "opal_mem_hooks_set_support", &omh_opal.set_support },
	{ "opal_progress_register_lp", &omh_opal.add_progress },
	{ "opal_progress_unregister", &omh_opal.remove_progress },
	{ "mca_base_framework_register", &omh_opal.load_framework },
	{ "mca_base_framework_close", &omh_opal.close_framework },
	{ "opal_rcache_base_framework", &omh_opal.rcache_framework },
};

/* A soname tells neither the version nor the kind of build. The sizes of its classes do. */
static bool find_layout(void)
{
	const struct abi_class *item =
		omh_bridge_symbol(OMH_OMPI_LIBRARY, "opal_free_list_item_t_class");
	const struct abi_class *whole =
		omh_bridge_symbol(OMH_OMPI_LIBRARY, "mca_rcache_base_registration_t_class");
	size_t rest = item && whole ? whole->size - item->size : 0;

	if (rest != ABI_REGISTRATION_SIZE && rest != ABI_REGISTRATION_SIZE_WITH_ID)
		return false;
	omh_opal.registration_offset = item->size;
	omh_opal.rights_index = (rest - ABI_REGISTRATION_SIZE) / sizeof(int32_t);
	return true;
}

int omh_opal_find(void)
{
	bool known = find_layout();
	char path[PATH_MAX];

	for (size_t i = 0; known && i < sizeof(symbols) / sizeof(*symbols); i++) {
		void *address = omh_bridge_symbol(OMH_OMPI_LIBRARY, symbols[i].name);

		memcpy(symbols[i].field, &address, sizeof(address));
		known = address;
	}
	if (known)
		return 0;
	return omh_set_error(
		-ENOTSUP,
		"%s has an unknown ABI (use Open MPI 4.1 to 6.0, or --mca mpi_leave_pinned 0)",
		omh_loaded_path(OMH_OMPI_LIBRARY, path) ? path : "this Open MPI");
}

bool omh_opal_leaves_pinned(void)
{
	return *omh_opal.leave_pinned == 1 || *omh_opal.leave_pinned_pipeline;
}
