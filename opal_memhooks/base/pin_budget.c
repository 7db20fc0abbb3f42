/* The default of OMH_MAX_BYTES, which follows the machine and the job. */
#include "base/pin_budget.h"

#include "base/launcher.h"
#include "base/os.h"
#include "private.h"

/* Never 0, which would mean the default. */
static size_t smaller(size_t a, size_t b)
{
	const size_t least = a < b ? a : b;

	return least ? least : 1;
}

/*
 * The ranks of a node share its memory. Pinned pages that the program has freed still count against
 * its control group, which kills where the machine would page, so idle regions get less of that.
 *
 * Verbs charges the locked-memory limit to each process, and io_uring to all of a user's processes
 * together. Idle regions leave a quarter of it for queues, and for whoever else pins.
 */
struct omh_budget omh_default_budget(uint64_t registrar_flags, uint64_t cache_flags)
{
	const unsigned node_ranks = omh_launcher_read().node_ranks;
	const size_t ranks = node_ranks ? node_ranks : 1;
	const size_t machine = omh_os_physical_memory() / ranks;
	const size_t group = omh_os_group_limit("") / ranks;
	const size_t locked =
		omh_os_pin_limit() / (registrar_flags & OMH_REGISTRAR_USER_LIMIT ? ranks : 1);

	return (struct omh_budget){
		.idle = smaller(smaller(machine / 2, group / 4),
				cache_flags & OMH_CACHE_WHOLE_LIMIT ? locked : locked / 4 * 3),
		.total = smaller(smaller(machine, group) / 4 * 3, locked),
	};
}
