/*
 * omh doctor --mpi. A process can start MPI only once, so one job tries each way of running in a
 * rank of its own: rank 0 is stock, rank 1 is protected, and rank 2 is protected in strict mode.
 * They take turns to send to the next rank, and rank 0 speaks.
 */
#include "doctor_mpi.h"

#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "checks.h"
#include "contrib/omh/launch.h"
#include "contrib/routes/routes.h"

/* Set in a rank that has started itself again, protected. */
#define RESTARTED_VARIABLE "OPAL_MEMHOOKS_DOCTOR"

enum way {
	STOCK,
	PROTECTED,
	STRICT,
	WAYS
};
static const char *const way_names[WAYS] = { "stock", "protected", "strict" };

struct trial {
	char sender[DOCTOR_HOST_SIZE], receiver[DOCTOR_HOST_SIZE];
	unsigned char outcomes[MESSAGE_ROUTES];
};

/* Returns 0 in a process that is set up for its way, or else the status to exit with. */
static int take_way(int rank, const struct doctor_options *options)
{
	const char *const option = options->mpi_option;
	const bool is_stock = rank != PROTECTED && rank != STRICT;
	char self[PATH_MAX];
	int status;

	if (getenv(RESTARTED_VARIABLE))
		return 0;
	/* A site may have preloaded us already, and the preload reads this as it starts. */
	if ((status = launch_set(RESTARTED_VARIABLE, "1")) ||
	    (status = launch_set("OMH_PROTECT", is_stock ? "off" : "on")))
		return status;
	unsetenv("OMH_STRICT");
	unsetenv("OPAL_MEMHOOKS_REQUIRE");
	if (is_stock)
		execl("/proc/self/exe", "omh", "doctor", option, options->json ? "--json" : option,
		      options->verbose ? "--verbose" : option, (char *)NULL);
	else if (realpath("/proc/self/exe",
			  self)) /* through the very command that the remedy names */
		execl(self, "omh", "protect", "--quiet", rank == STRICT ? "--strict" : "--quiet",
		      "--", self, "doctor", option, (char *)NULL);
	return tool_fail(EXIT_FAILURE, "cannot start omh again: %s", strerror(errno));
}

static void run_trials(const struct site_mpi *mpi, struct trial *trials, int ways)
{
	for (int way = 0; way < ways; way++) {
		const int receiver = (way + 1) % mpi->size;
		struct trial *trial = &trials[way];

		if (mpi->rank == receiver) {
			site_mpi_send(doctor_host(), DOCTOR_HOST_SIZE, way);
			messages_judge(way);
		} else if (mpi->rank == way) {
			memcpy(trial->sender, doctor_host(), DOCTOR_HOST_SIZE);
			site_mpi_receive(trial->receiver, DOCTOR_HOST_SIZE, receiver);
			messages_try(receiver, trial->outcomes);
		}
		if (way && mpi->rank == way)
			site_mpi_send(trial, sizeof(*trial), 0);
		else if (way && mpi->rank == 0)
			site_mpi_receive(trial, sizeof(*trial), way);
	}
}

static unsigned count(const struct trial *trial, enum message_outcome outcome)
{
	unsigned total = 0;

	for (size_t i = 0; i < MESSAGE_ROUTES; i++)
		total += trial->outcomes[i] == outcome;
	return total;
}

/* The routes that one trial found corrupt and the other intact. */
static unsigned cured(const struct trial *before, const struct trial *after)
{
	unsigned total = 0;

	for (size_t i = 0; i < MESSAGE_ROUTES; i++)
		total += before->outcomes[i] == MESSAGE_CORRUPT &&
			 after->outcomes[i] == MESSAGE_INTACT;
	return total;
}

/* Only what this very job has seen to work. */
static void find_remedy(struct doctor_text *remedy, const struct trial *trials, int way, int ways)
{
	static const char *const commands[WAYS] = { "", "omh protect --",
						    "omh protect --strict --" };
	const unsigned corrupt = count(&trials[way], MESSAGE_CORRUPT);
	char sentence[128];
	unsigned most = 0;

	for (int other = way + 1; other < ways; other++) {
		if (cured(&trials[way], &trials[other]) <= most)
			continue;
		most = cured(&trials[way], &trials[other]);
		snprintf(sentence, sizeof(sentence), "%u of these %u arrived intact under: %s",
			 most, corrupt, commands[other]);
		doctor_append(remedy, "; ", sentence);
	}
	if (way == PROTECTED && ways == STRICT)
		doctor_append(remedy, "", "Run this with 3 ranks, to try strict mode too.");
}

static void describe(const struct trial *trials, int way, int ways)
{
	const struct trial *trial = &trials[way];
	const unsigned corrupt = count(trial, MESSAGE_CORRUPT);
	struct doctor_text names = { "" }, remedy = { "" };
	char label[ROUTE_LABEL_SIZE];

	for (size_t i = 0, named = 0; i < MESSAGE_ROUTES && named <= 4; i++)
		if (trial->outcomes[i] == MESSAGE_CORRUPT)
			doctor_append(&names, "; ",
				      named++ < 4 ? route_label(route_at(i), label) : "...");
	if (corrupt)
		find_remedy(&remedy, trials, way, ways);
	doctor_find(way_names[way], corrupt ? DOCTOR_FAILURE : DOCTOR_OK,
		    *remedy.bytes ? remedy.bytes : NULL,
		    "%u of %u routes corrupted a message from %s to %s%s%s", corrupt,
		    corrupt + count(trial, MESSAGE_INTACT), trial->sender, trial->receiver,
		    corrupt ? ": " : "", names.bytes);
}

static json_t *list_routes(const struct trial *trials, int ways)
{
	static const char *const words[] = { "absent", "intact", "corrupt" };
	json_t *list = json_array();
	const struct route *route;

	for (size_t i = 0; i < MESSAGE_ROUTES && (route = route_at(i)); i++) {
		struct doctor_text others = { "" };
		char label[ROUTE_LABEL_SIZE];
		json_t *row =
			json_pack("{ss ss ss}", "group", route->group, "name",
				  route_label(route, label), "outcome", words[trials->outcomes[i]]);

		for (int way = 0; way < ways; way++) {
			json_object_set_new(row, way_names[way],
					    json_string(words[trials[way].outcomes[i]]));
			if (way) {
				doctor_append(&others, ", ", way_names[way]);
				doctor_append(&others, " ", words[trials[way].outcomes[i]]);
			}
		}
		json_object_set_new(row, "detail", json_string(others.bytes));
		json_array_append_new(list, row);
	}
	return list;
}

static int conclude(const struct site_mpi *mpi, const struct trial *trials, int ways,
		    const struct doctor_options *options)
{
	const bool is_local = !strcmp(trials->sender, trials->receiver);
	unsigned corrupt = 0;
	char covers[512];

	for (int way = 0; way < ways; way++) {
		describe(trials, way, ways);
		corrupt += count(&trials[way], MESSAGE_CORRUPT);
	}
	if (is_local && !corrupt)
		doctor_find(
			"path", DOCTOR_WARNING,
			"Put one rank on each host: --map-by node for Open MPI, -ppn 1 for MPICH.",
			"ranks on one host usually share memory, which needs no registration");
	snprintf(covers, sizeof(covers),
		 "messages of up to %s that %s sends from %s to %s, with this job's settings",
		 tool_bytes((double)MESSAGE_PAGES * getpagesize()).text, mpi->version,
		 trials->sender, trials->receiver);
	doctor_conclude(
		corrupt	   ? "unsafe"
		: is_local ? "unproven"
			   : "safe",
		count(trials, MESSAGE_CORRUPT)
			? "This MPI sends old bytes after some ways of releasing a buffer."
		: corrupt  ? "The stock MPI sent the right bytes, but a protected rank did not."
		: is_local ? "Every message arrived intact, but perhaps none crossed a network."
			   : "Every message arrived intact.",
		covers,
		json_pack("{so so}", "mpi", tool_string(mpi->version), "routes",
			  list_routes(trials, ways)),
		options);
	return corrupt ? EXIT_FAILURE : EXIT_SUCCESS;
}

int doctor_examine_mpi(const struct doctor_options *options)
{
	const int rank = launch_rank();
	static struct trial trials[WAYS];
	struct site_mpi mpi;
	int status, ways;

	if (rank < 0)
		return tool_fail(EXIT_USAGE, "doctor --mpi needs a launcher, as in: "
					     "mpirun -np 3 --map-by node omh doctor --mpi");
	if ((status = take_way(rank, options)))
		return status;
	if (site_mpi_start(options->library, &mpi))
		return EXIT_FAILURE;
	ways = mpi.size < WAYS ? mpi.size : WAYS;
	if (mpi.size < 2 || mpi.rank != rank) {
		status = tool_fail(
			EXIT_FAILURE,
			"%s sees a job of %d: start 2 or 3 ranks with its own launcher, or name the launcher's library with --mpi=PATH",
			mpi.version, mpi.size);
	} else {
		run_trials(&mpi, trials, ways);
		status = rank ? 0 : conclude(&mpi, trials, ways, options);
	}
	/* Before the launcher can act on anyone's status. */
	fflush(stdout);
	site_mpi_end();
	return status;
}
