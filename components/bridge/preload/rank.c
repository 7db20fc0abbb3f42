#include "door.h"

#include "rank.h"

#include <errno.h>
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/high_fd.h"
#include "components/bridge/job/closing.h"
#include "components/bridge/job/job.h"
#include "components/bridge/job/program.h"
#include "components/bridge/job/status.h"
#include "components/bridge/job/verdict.h"
#include "components/bridge/keep/bound.h"
#include "components/bridge/keep/keep.h"
#include "switches.h"

static _Atomic pid_t rank; /* the pid of this process, if it is a rank that has not left */
static _Atomic unsigned roles;
static _Atomic long joiner; /* the thread that is in job_join */
static struct omh_report *_Atomic report;
static bool is_by_hand, may_advise;

/* -1 if the process started without one: descriptor 2 is then the first file that it opens. */
static int error_fd = STDERR_FILENO;
static FILE *first_stdout;

/* Many programs close standard error as they exit. */
static int spare_fd = -1;
static struct stat spare_status;

static bool spare_is_intact(void)
{
	struct stat status;

	return spare_fd >= 0 && job_status(spare_fd, "", &status) &&
	       status.st_dev == spare_status.st_dev && status.st_ino == spare_status.st_ino;
}

/* A daemon that kept the descriptor would keep the launcher waiting. The child's reports go on into
 * its parent's record. */
static void after_fork_in_child(void)
{
	if (spare_is_intact())
		close(spare_fd);
	spare_fd = -1;
	joiner = 0;
}

static struct closing closing_now(void)
{
	return (struct closing){ .fd = spare_is_intact() ? spare_fd : error_fd,
				 .is_quiet = is_by_hand || switch_is_on(SWITCH_QUIET) };
}

static atomic_flag keeping_is_decided = ATOMIC_FLAG_INIT;

static void say_of_keeping(const char *shortfall)
{
	if (shortfall && rank == getpid()) {
		const struct closing closing = closing_now();

		closing_say_once(&closing, shortfall);
	}
}

static void keep_memory(void)
{
	if (switch_is_on(SWITCH_KEEP_MEMORY) && !atomic_flag_test_and_set(&keeping_is_decided))
		say_of_keeping(keep_start());
}

void rank_forbid_keeping(const char *why)
{
	if (!switch_is_on(SWITCH_KEEP_MEMORY))
		return;
	atomic_flag_test_and_set(&keeping_is_decided);
	bound_stop();
	say_of_keeping(why);
}

/* Who preloads one bridge by its own name has not asked for a closing line. */
static bool is_preloaded_by_hand(void)
{
	Dl_info self;

	return dladdr(&is_by_hand, &self) && !strstr(self.dli_fname, "libopal_memhooks_protect");
}

static void join(enum job_role role)
{
	static atomic_flag is_prepared = ATOMIC_FLAG_INIT;
	const pid_t self = getpid();

	if (!atomic_flag_test_and_set(&is_prepared))
		pthread_atfork(NULL, NULL, after_fork_in_child);
	report = job_join(role, program_invocation_short_name);
	roles = rank == self ? roles | role : role;
	if (rank != self) {
		spare_fd = fcntl(error_fd, F_DUPFD_CLOEXEC, OMH_HIGH_FD);
		job_status(spare_fd, "", &spare_status);
	}
	rank = self;
}

void rank_become(enum job_role role)
{
	const int saved_errno = errno;
	const long thread = syscall(SYS_gettid);

	if (!switch_is_on(SWITCH_PROTECT) || joiner == thread)
		return;
	/* These may take the loader's lock, so not while another thread may be waiting for us. */
	is_by_hand = is_preloaded_by_hand() && !getenv(JOB_VARIABLE);
	if (role == JOB_MPI && !switch_is_on(SWITCH_KEEP_MEMORY))
		may_advise = keep_malloc_is_glibc();
	for (long none = 0; !atomic_compare_exchange_weak(&joiner, &none, thread); none = 0)
		sched_yield();
	/* A process that has left, and is on its way out, does not come back. */
	if (rank == getpid() ? !(roles & role) : rank || !report)
		join(role);
	joiner = 0;
	keep_memory();
	errno = saved_errno;
}

bool rank_was_started(void)
{
	return roles & JOB_STARTED && rank == getpid();
}

RANK_EXPORT struct omh_report *omh_rank_report(void)
{
	static struct omh_report unread;

	if (!(roles & (JOB_REGISTERS | JOB_MPI)))
		rank_become(JOB_REGISTERS);
	return report ? report : &unread;
}

RANK_EXPORT bool omh_rank_is_protected(void)
{
	return report && verdict_of_process(report) == VERDICT_PROTECTED;
}

/* A hook may call this from within job_join, which holds the job's lock. */
RANK_EXPORT bool omh_rank_is_news(const char *warning)
{
	return rank != getpid() || joiner == syscall(SYS_gettid) || job_is_first_to_say(warning);
}

/* True once, and only in the rank itself: a child of vfork shares this memory. */
static bool claim_exit(void)
{
	pid_t self = getpid();

	return atomic_compare_exchange_strong(&rank, &self, 0);
}

/* Each process enforces --require for itself, at once, so that it depends on no file and on no
 * other rank. That is mostly in MPI_Init. */
RANK_EXPORT void omh_rank_unprotected(const char *cause)
{
	static _Atomic long stopper;
	const struct closing closing = closing_now();
	const long thread = syscall(SYS_gettid);
	long first = 0;

	if (!switch_is_on(SWITCH_PROTECT))
		return;
	if (!switch_is_on(SWITCH_REQUIRE)) {
		if (rank == getpid())
			job_record_cause();
		return;
	}
	/* A second thread gives the first the time to say why. */
	if (!atomic_compare_exchange_strong(&stopper, &first, thread) && first != thread)
		sleep(5);
	if (claim_exit())
		closing_stop(&closing, cause);
	else
		closing_say_stop(&closing, cause);
	for (;;)
		syscall(SYS_exit_group, EXIT_NOT_STARTED);
}

int rank_leave(int status)
{
	struct closing closing;

	if (!rank || !claim_exit())
		return status;
	/* _exit is no cancellation point, and must end the whole process. */
	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &(int){ 0 });
	closing = closing_now();
	if (may_advise)
		advice_measure(&closing.usage, report->malloc_released_bytes);
	return closing_leave(&closing) && switch_is_on(SWITCH_REQUIRE) && !status ? EXIT_NOT_STARTED
										  : status;
}

static void leave_at_exit(int status, void *arg)
{
	(void)arg;
	if (!rank || rank != getpid())
		return;
	/* The program's last words come before ours. As exit does, this waits for no reader.
	 * A stream that the program has put in stdout may be closed and freed by now. */
	fflush_unlocked(first_stdout);
	if (rank_leave(status) != status) {
		fflush(NULL);
		syscall(SYS_exit_group, EXIT_NOT_STARTED);
	}
}

static void leave_at_quick_exit(void)
{
	if (rank_leave(0))
		syscall(SYS_exit_group, EXIT_NOT_STARTED);
}

/* omh protect started this process, but its present program has opted out, or cannot use us. */
static void leave_at_start(void)
{
	struct omh_report *own = job_join(JOB_STARTED, NULL);

	own->has_cause = !switch_has_glibc();
	if (own->has_cause)
		snprintf(own->cause, sizeof(own->cause), PROGRAM_LACKS_PRELOAD ": %s",
			 program_invocation_short_name,
			 "its C library is not glibc (use an image that has glibc)");
	if (own->has_cause && switch_is_on(SWITCH_REQUIRE)) {
		closing_stop(&(struct closing){ .fd = STDERR_FILENO }, own->cause);
		syscall(SYS_exit_group, EXIT_NOT_STARTED);
	}
	closing_leave(&(struct closing){ .fd = STDERR_FILENO, .never_ran = true });
}

__attribute__((constructor)) static void start(void)
{
	const int saved_errno = errno;

	first_stdout = stdout;
	if (fcntl(STDERR_FILENO, F_GETFD) < 0)
		error_fd = -1;
	/* The program may yet change its environment. */
	for (int i = 0; i < SWITCHES; i++)
		switch_is_on((enum preload_switch)i);
	if (switch_is_on(SWITCH_PROTECT)) {
		/* These come first, and so run last: after every destructor has added its counts.
		 */
		on_exit(leave_at_exit, NULL);
		at_quick_exit(leave_at_quick_exit);
		if (job_started_this_process())
			rank_become(JOB_STARTED);
		else if (getenv(JOB_VARIABLE))
			keep_memory();
	} else if (job_started_this_process()) {
		leave_at_start();
	}
	errno = saved_errno;
}
