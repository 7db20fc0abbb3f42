/* The one reader of the launchers' variables. See launcher.h. */
#include "base/launcher.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>

#define COUNT(array) (sizeof(array) / sizeof(*(array)))
#define FNV_PRIME 0x100000001b3u

/* Launchers nest, as mpirun does in a Slurm step, so the inner ones come first. */
static const struct kind {
	const char *name;
	const char *sign; /* a variable that only its tasks have */
	const char *rank, *ranks, *node_ranks, *nodes;
} kinds[] = {
	{ "openmpi", "OMPI_COMM_WORLD_LOCAL_SIZE", "OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE",
	  "OMPI_COMM_WORLD_LOCAL_SIZE", NULL },
	{ "pals", "PALS_LOCAL_SIZE", "PALS_RANKID", "PMI_SIZE", "PALS_LOCAL_SIZE", NULL },
	{ "hydra", "MPI_LOCALNRANKS", "PMI_RANK", "PMI_SIZE", "MPI_LOCALNRANKS", NULL },
	{ "mvapich", "MV2_COMM_WORLD_LOCAL_SIZE", "MV2_COMM_WORLD_RANK", "MV2_COMM_WORLD_SIZE",
	  "MV2_COMM_WORLD_LOCAL_SIZE", NULL },
	{ "flux", "FLUX_TASK_RANK", "FLUX_TASK_RANK", "FLUX_JOB_SIZE", NULL, "FLUX_JOB_NNODES" },
	{ "slurm", "SLURM_STEP_TASKS_PER_NODE", "SLURM_PROCID", "SLURM_STEP_NUM_TASKS",
	  "SLURM_STEP_TASKS_PER_NODE", NULL },
};

uint64_t omh_launcher_hash(uint64_t hash, const char *text)
{
	do
		hash = (hash ^ (unsigned char)*text) * FNV_PRIME + 1;
	while (*text++);
	return hash;
}

static const char *text_of(const char *variable)
{
	const char *text = variable ? getenv(variable) : NULL;

	return text ? text : "";
}

#define FIRST_OF(...) first_of((const char *const[]){ __VA_ARGS__, NULL })
static const char *first_of(const char *const *variables)
{
	while (*variables && !*text_of(*variables))
		variables++;
	return text_of(*variables);
}

/* Moves past the digits, and gives their value or -1. strtol would need glibc 2.38 if built there.
 */
static int take_number(const char **text)
{
	const char *const start = *text;
	long long number = 0;

	for (; **text >= '0' && **text <= '9'; ++*text)
		if (number <= INT_MAX)
			number = number * 10 + **text - '0';
	return *text == start || number > INT_MAX ? -1 : (int)number;
}

static int number_in(const char *text)
{
	const int number = take_number(&text);

	return *text ? -1 : number;
}

static unsigned count_in(const char *text)
{
	const int number = number_in(text);

	return number < 0 ? 0 : (unsigned)number;
}

/* This node's item of a list such as Slurm's 4(x2),3. A plain number holds for any node. */
static unsigned count_for_node(const char *list)
{
	unsigned node = count_in(text_of("SLURM_NODEID"));

	if (count_in(list))
		return count_in(list);
	for (int ranks; (ranks = take_number(&list)) >= 0;) {
		int nodes = 1;

		if (strncmp(list, "(x", 2) == 0) {
			list += 2;
			nodes = take_number(&list);
		}
		if (node < (unsigned)nodes)
			return (unsigned)ranks;
		node -= (unsigned)nodes;
		list += strcspn(list, ",");
		list += *list == ',';
	}
	return 0;
}

static uint64_t identify(const char *launcher)
{
	static const char *const names[] = { "PMIX_NAMESPACE", "PMIX_SERVER_TMPDIR",
					     "PMI_PORT",       "MPIRUN_ID",
					     "PALS_APID",      "FLUX_JOB_ID",
					     "FLUX_URI",       "SLURM_JOB_ID",
					     "SLURM_STEP_ID",  "SLURM_RESTART_COUNT" };
	uint64_t hash = omh_launcher_hash(0, launcher);

	for (size_t i = 0; i < COUNT(names); i++)
		hash = omh_launcher_hash(hash, text_of(names[i]));
	return hash | 1;
}

static void read_known(struct omh_launcher *launcher, const struct kind *kind)
{
	const unsigned nodes = count_in(text_of(kind->nodes));

	launcher->name = kind->name;
	launcher->rank = number_in(FIRST_OF(kind->rank, "PMIX_RANK", "PMI_ID"));
	launcher->ranks = count_in(text_of(kind->ranks));
	launcher->node_ranks = nodes ? (launcher->ranks + nodes - 1) / nodes
				     : count_for_node(text_of(kind->node_ranks));
	launcher->node_ranks_is_estimate = nodes > 1;
	launcher->identity = identify(kind->name);
}

/* Most launchers speak PMI or PMIx. Slurm gives a batch script a rank too, but no number of them.
 */
static void read_unknown(struct omh_launcher *launcher)
{
	launcher->name = "";
	launcher->ranks =
		count_in(FIRST_OF("OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "SLURM_STEP_NUM_TASKS"));
	launcher->rank =
		number_in(FIRST_OF("OMPI_COMM_WORLD_RANK", "PMIX_RANK", "PMI_RANK", "PALS_RANKID",
				   launcher->ranks ? "SLURM_PROCID" : NULL));
	if (*launcher->launch)
		launcher->identity = identify("");
}

struct omh_launcher omh_launcher_read(void)
{
	struct omh_launcher launcher = {
		.has_pmix = *text_of("PMIX_RANK"),
		.has_pmi = *FIRST_OF("PMIX_RANK", "PMI_RANK", "PMI_ID", "OMPI_COMM_WORLD_RANK",
				     "PALS_RANKID"),
		.job = FIRST_OF("SLURM_JOB_ID", "PBS_JOBID", "LSB_JOBID", "JOB_ID", "FLUX_JOB_ID"),
		.step = text_of("SLURM_STEP_ID"),
		.launch = FIRST_OF("PMIX_NAMESPACE", "PALS_APID", "FLUX_JOB_ID"),
	};
	const struct kind *kind = kinds;

	while (kind < kinds + COUNT(kinds) && !*text_of(kind->sign))
		kind++;
	if (kind < kinds + COUNT(kinds))
		read_known(&launcher, kind);
	else
		read_unknown(&launcher);
	return launcher;
}

uint64_t omh_launcher_proxy(void)
{
#ifdef SO_PEERCRED
	struct ucred peer;
	socklen_t size = sizeof(peer);

	if (strcmp(omh_launcher_read().name, "hydra") == 0 &&
	    !getsockopt(number_in(text_of("PMI_FD")), SOL_SOCKET, SO_PEERCRED, &peer, &size))
		return (uint64_t)peer.pid;
#endif
	return 0;
}
