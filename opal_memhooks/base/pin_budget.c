/* The default of OMH_MAX_BYTES, which follows the machine and the job. It reads files. */
#include "base/pin_budget.h"

#include <stdlib.h>
#include <string.h>

#include "base/os.h"

#define COUNT(array) (sizeof(array) / sizeof((array)[0]))

/* The largest of a list such as Slurm's 4(x2),3, or the one number of another launcher. */
static size_t largest_in(const char *list)
{
	size_t largest = 0;

	for (; list && *list; list += strcspn(list, ",")) {
		const long ranks = strtol(list += *list == ',', NULL, 10);

		if (ranks > 0 && ranks <= 1 << 16 && (size_t)ranks > largest)
			largest = (size_t)ranks;
	}
	return largest;
}

static size_t ranks_on_node(void)
{
	static const char *const names[] = { "OMPI_COMM_WORLD_LOCAL_SIZE", "MPI_LOCALNRANKS",
					     "MV2_COMM_WORLD_LOCAL_SIZE", "PALS_LOCAL_SIZE",
					     "SLURM_STEP_TASKS_PER_NODE" };
	size_t ranks = 0;

	for (size_t i = 0; i < COUNT(names) && !ranks; i++)
		ranks = largest_in(getenv(names[i]));
	return ranks ? ranks : 1;
}

static size_t smaller(size_t a, size_t b)
{
	return a < b ? a : b;
}

/*
 * Pinned pages that the program has freed still count against its control group, which kills where
 * the machine would page, so the cache takes less of that. The rest of the locked-memory limit is
 * for queues, and for whoever else pins. io_uring counts that limit over all of a user's processes.
 */
size_t omh_default_budget(void)
{
	const size_t memory = smaller(omh_os_physical_memory() / 2, omh_os_group_limit("") / 4);
	const size_t budget = smaller(memory, omh_os_pin_limit() / 4 * 3) / ranks_on_node();

	return budget ? budget : 1;
}
