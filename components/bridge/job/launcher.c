/* Reads the launchers' variables. They nest, as mpirun does in a Slurm step: the inner one counts.
 */
#include "launcher.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#define FNV_PRIME 0x100000001b3u

uint64_t launcher_hash(uint64_t hash, const char *text)
{
	do
		hash = (hash ^ (unsigned char)*text) * FNV_PRIME + 1;
	while (*text++);
	return hash;
}

static const char *text_of(const char *variable)
{
	const char *text = getenv(variable);

	return text ? text : "";
}

static unsigned number_in(const char *variable)
{
	return (unsigned)strtoul(text_of(variable), NULL, 10);
}

/* This node's item of a list such as 4(x2),3. A batch script has no such list. */
static unsigned slurm_ranks(void)
{
	const char *item = text_of("SLURM_STEP_TASKS_PER_NODE");
	unsigned node = number_in("SLURM_NODEID");

	for (unsigned ranks, nodes; nodes = 1, sscanf(item, "%u(x%u", &ranks, &nodes) > 0;) {
		if (node < nodes)
			return ranks;
		node -= nodes;
		item += strcspn(item, ",");
		item += *item == ',';
	}
	return 0;
}

/* MPICH's mpiexec gives a job no name, but one proxy on each node makes every rank's socket. */
static uint64_t hydra_proxy(void)
{
	struct ucred peer = { 0 };
	socklen_t size = sizeof(peer);

	if (getenv("PMI_FD"))
		getsockopt((int)number_in("PMI_FD"), SOL_SOCKET, SO_PEERCRED, &peer, &size);
	return (uint64_t)peer.pid;
}

struct launcher launcher_find(void)
{
	static const char *const names[] = {
		"PMIX_NAMESPACE", "PMIX_SERVER_TMPDIR", "PMI_PORT", "SLURM_JOB_ID", "SLURM_STEP_ID",
	};
	struct launcher launcher = { .ranks = number_in("OMPI_COMM_WORLD_LOCAL_SIZE") };

	if (!launcher.ranks && (launcher.ranks = number_in("MPI_LOCALNRANKS")))
		launcher.job = hydra_proxy();
	if (!launcher.ranks && !(launcher.ranks = slurm_ranks()))
		return (struct launcher){ .job = (uint64_t)getpid() };
	for (size_t i = 0; i < sizeof(names) / sizeof(*names); i++)
		launcher.job = launcher_hash(launcher.job, text_of(names[i]));
	return launcher;
}
