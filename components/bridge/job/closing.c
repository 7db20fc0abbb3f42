#include "closing.h"

#include <errno.h>
#include <signal.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "job.h"
#include "record.h"

/* A reader that has gone must not turn the program's status into a signal. */
static void write_line(int fd, const char *text, size_t length)
{
	sigset_t broken_pipe, old;

	sigemptyset(&broken_pipe);
	sigaddset(&broken_pipe, SIGPIPE);
	sigaddset(&broken_pipe, SIGXFSZ);
	sigprocmask(SIG_BLOCK, &broken_pipe, &old);
	if (write(fd, text, length) < 0 && (errno == EPIPE || errno == EFBIG))
		sigtimedwait(&broken_pipe, NULL, &(struct timespec){ 0 });
	sigprocmask(SIG_SETMASK, &old, NULL);
}

/* File names are part of the text, and must neither end the line nor steer a terminal. */
static void print(int fd, struct line *line)
{
	char *end = line->text;

	for (; *end; end++)
		if ((unsigned char)*end < ' ' || *end == 0x7f)
			*end = '?';
	*end++ = '\n';
	write_line(fd, line->text, (size_t)(end - line->text));
}

void closing_say_once(const struct closing *closing, const char *text)
{
	struct line line = { "" };

	if (!job_is_first_to_say(text))
		return;
	verdict_label(&line, NULL, NULL);
	line_add(&line, "%s", text);
	print(closing->fd, &line);
}

/* strerror may allocate. */
static const char *describe_failure(int error)
{
	switch (error) {
	case ENOENT:
	case ENOTDIR:
		return "there is no such folder";
	case EACCES:
	case EPERM:
		return "you may not write there";
	case EROFS:
		return "it is read-only";
	case ENOSPC:
	case EDQUOT:
		return "it is full";
	case EFBIG:
		return "ulimit -f is too low";
	case ETIMEDOUT:
		return "it did not answer within a second";
	case ENAMETOOLONG:
		return "its name is too long";
	default:
		return "the write failed";
	}
}

/* All nodes are likely to meet the same failure, so only that of rank 0 tells of it. */
static void write_record(const struct closing *closing, const struct job_account *account,
			 const struct verdict *verdict, bool may_warn)
{
	const int error = record_end(account, verdict);
	struct line line = { "" };

	if (!error || !may_warn || !account->has_rank_zero)
		return;
	verdict_label(&line, NULL, NULL);
	line_add(&line,
		 "the job's record was not written to %s: %s. The job is not affected (tell your "
		 "administrator, or change OMH_RECORD)",
		 account->folder, describe_failure(error));
	print(closing->fd, &line);
}

bool closing_leave(const struct closing *closing)
{
	const struct job_account *account = job_leave(&closing->usage, false);
	struct line line = { "" };
	struct verdict verdict;

	if (!account)
		return false;
	verdict_reach(&verdict, account, true);
	if ((account->holds_a_job || closing->never_ran) && verdict.kind == VERDICT_IDLE) {
		record_end(account, NULL);
		return false;
	}
	verdict_label(&line, account, &verdict);
	verdict_describe(&line, account, &verdict);
	if (verdict.kind == VERDICT_UNPROTECTED ? !account->is_stopped : !closing->is_quiet)
		print(closing->fd, &line);
	write_record(closing, account, &verdict, true);
	return verdict.kind == VERDICT_UNPROTECTED;
}

void closing_say_stop(const struct closing *closing, const char *cause)
{
	struct line line = { "" };

	line_add(&line, "NOT protected, so --require stops the job: %s", cause);
	closing_say_once(closing, line.text);
}

void closing_stop(const struct closing *closing, const char *cause)
{
	const struct job_account *account;
	struct verdict verdict;

	closing_say_stop(closing, cause);
	if (!(account = job_leave(&closing->usage, true)))
		return;
	verdict_reach(&verdict, account, false);
	write_record(closing, account, &verdict, false);
}
