/* omh-transfer: checked messages between two MPI ranks, with and without the cache. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

#include "buffers.h"
#include "components/registrar/refusal.h"
#include "job.h"
#include "report.h"

enum {
	EXIT_USAGE = 2,
	MAX_BUDGET = 256 << 20,
	MIN_PIECE = 4096,
};

/* The first is the default. */
static const struct transport *const transports[] = {
#ifdef TRANSFER_URING
	&uring_transport,
#endif
	&null_transport,
#ifdef TRANSFER_OFI
	&ofi_transport,
#endif
#ifdef TRANSFER_VERBS
	&verbs_transport,
#endif
};

static int find_transport(const char *name, const struct transport **found)
{
	char names[64], *end = names;

	for (size_t i = 0; i < sizeof(transports) / sizeof(transports[0]); i++) {
		*found = transports[i];
		if (!name || !strcasecmp(name, transports[i]->name))
			return 0;
		end = stpcpy(stpcpy(end, i ? ", " : ""), transports[i]->name);
	}
	return omh_set_error(-EINVAL, "there is no transport '%s': this build has %s", name, names);
}

static const struct omh_registrar *open_transport(struct traffic *traffic)
{
	const struct omh_registrar *registrar = traffic->transport->open(traffic->options);

	if (registrar)
		return registrar;
	if (traffic->options->transport)
		job_fail("%s", omh_last_error());
	if (rank == 0)
		printf("Falling back to the null registrar: %s.\n", omh_last_error());
	traffic->transport = &null_transport;
	return null_transport.open(traffic->options);
}

/* io_uring counts both ranks against one limit, and a piece in use may exceed the budget. */
static uint64_t agree_on_budget(const struct transport *transport)
{
	uint64_t mine = transport->never_stale ? MAX_BUDGET : locked_memory_limit() / 8 * 3, theirs;

	if (mine > MAX_BUDGET)
		mine = MAX_BUDGET;
	if (mine < MIN_PIECE)
		mine = MIN_PIECE;
	job_swap(&mine, &theirs, sizeof(mine));
	return mine < theirs ? mine : theirs;
}

/* Whether every message arrived intact, but for the deaf cache's. */
static bool compare_modes(const struct traffic *traffic)
{
	const struct options *options = traffic->options;
	struct result results[] = {
		{ .mode = options->reuse ? &by_hand_mode : &uncached_mode },
		{ .mode = &cached_mode },
		{ .mode = &deaf_mode },
	};
	size_t count = options->reuse ? 2 : 3;
	double *seconds = calloc(count * options->rounds, sizeof(*seconds));

	job_require_system(seconds, "allocate the results");
	for (size_t i = 0; i < count; i++)
		results[i].seconds = seconds + i * options->rounds;
	/* The modes take turns at going first. */
	for (size_t round = 0; round < options->rounds; round++) {
		for (size_t i = 0; i < count; i++) {
			struct result *result = &results[(round + i) % count];

			result->seconds[round] = traffic_run(traffic, result->mode, round,
							     &result->counts, &result->volume);
		}
	}
	for (size_t i = 0; i < count; i++)
		MPI_Allreduce(MPI_IN_PLACE, &results[i].counts,
			      sizeof(struct counts) / sizeof(uint64_t), MPI_UINT64_T, MPI_SUM,
			      MPI_COMM_WORLD);
	if (rank == 0)
		report(traffic, results, count);
	free(seconds);
	return !results[0].counts.corrupt && !results[1].counts.corrupt;
}

static int run(struct options *options, const struct transport *transport)
{
	struct traffic traffic = { .options = options, .transport = transport };

	job_watch(options->timeout);
	job_require(omh_init());
	traffic_check_files(&traffic);
	const struct omh_registrar *registrar = open_transport(&traffic);
	uint64_t budget = agree_on_budget(traffic.transport);

	traffic.piece_size = budget / 4 > MIN_PIECE ? budget / 4 : MIN_PIECE;
	/* Reused buffers are all registered at once, so each must fit in a piece. */
	if (options->reuse && options->max_size > traffic.piece_size)
		options->max_size = traffic.piece_size;
	if (options->min_size > options->max_size)
		job_fail("--reuse has room for messages of %zu KiB at most (lower --min-size, or "
			 "raise the locked-memory limit with ulimit -l)",
			 traffic.piece_size / 1024);
	if (rank == 0)
		printf("Transport %s; a cache keeps up to %zu KiB registered in each rank.\n",
		       traffic.transport->name, (size_t)budget / 1024);
	fflush(stdout);

	modes_open(registrar, budget);
	bool intact = compare_modes(&traffic);

	modes_close();
	buffers_free();
	traffic.transport->close();
	job_require(omh_finalize());
	if (!intact && rank == 0)
		fputs("omh-transfer: messages arrived corrupt outside the deaf mode\n", stderr);
	return intact ? EXIT_SUCCESS : EXIT_FAILURE;
}

int main(int argc, char **argv)
{
	struct options options;
	const struct transport *transport = NULL;
	int threading, ranks, status = EXIT_USAGE;
	int error = options_parse(argc, argv, &options);

	MPI_Init_thread(NULL, NULL, MPI_THREAD_FUNNELED, &threading);
	MPI_Comm_rank(MPI_COMM_WORLD, &rank);
	MPI_Comm_size(MPI_COMM_WORLD, &ranks);
	peer = 1 - rank;
	if (!error)
		error = find_transport(options.transport, &transport);
	if (!error && ranks != 2)
		error = omh_set_error(-EINVAL, "it needs 2 ranks, not %d: use mpirun -np 2", ranks);
	if (!error)
		status = run(&options, transport);
	else if (rank == 0)
		fprintf(stderr, "omh-transfer: %s (see --help)\n", omh_last_error());
	job_require_system(!fflush(stdout), "write the report");
	MPI_Finalize();
	return status;
}
