/* rank STEP...: plays a rank, and the bridges within it. Its steps are the words below. */
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "components/bridge/job/report.h"

int MPI_Init(int *argc, char ***argv);

static void guard(void)
{
	omh_report_seen(OMH_RUNTIME_UCX, OMH_SEEN_GUARDED | OMH_SEEN_UNCACHED);
	omh_report()->runtimes[OMH_RUNTIME_UCX].hits += 10;
	omh_report()->runtimes[OMH_RUNTIME_UCX].misses += 1;
	omh_report()->peak_pinned_bytes += 4096;
}

static void fall_a_level(void)
{
	omh_report()->level = OMH_LEVEL_GUARDED;
	strcpy(omh_report()->level_name, "guarded");
	strcpy(omh_report()->level_cause, "of libgo.so");
	strcpy(omh_report()->unproved_cause, "it is a file");
	omh_report()->unproved = 2;
}

/* With no standard error, the file takes its number. The stream in stdout is freed before exit. */
static void reopen_streams(void)
{
	fputs("data", fopen("data", "w"));
	stdout = fopen("/dev/null", "w");
	fclose(stdout);
}

int main(int argc, char **argv)
{
	for (char **step = argv + 1; *step; step++) {
#define IS(word) (strcmp(*step, word) == 0)
		if (IS("mpi"))
			MPI_Init(&argc, &argv);
		else if (IS("guard"))
			guard();
		else if (IS("fall"))
			fall_a_level();
		else if (IS("prevent"))
			omh_report()->prevented = 3;
		else if (IS("beneath"))
			omh_report_seen(OMH_RUNTIME_VERBS, OMH_SEEN_BENEATH_VERBS);
		else if (IS("verbs"))
			omh_report_seen(OMH_RUNTIME_VERBS, OMH_SEEN_UNCACHED);
		else if (IS("unguarded"))
			omh_report_unprotected(OMH_RUNTIME_UCX, "UCX is new", "wait\nfor us (do)");
		else if (IS("close"))
			for (int fd = 3; fd < 200; fd++)
				close(fd);
		else if (IS("run") && system(*++step) != 0)
			return 1;
		else if (IS("kill"))
			raise(SIGKILL);
		else if (IS("reopen"))
			reopen_streams();
		else if (IS("cancel"))
			pthread_cancel(pthread_self());
		else if (IS("_Exit"))
			_Exit(0);
		else if (IS("quick_exit"))
			quick_exit(0);
	}
	return 0;
}
