#include "job.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <time.h>
#include <unistd.h>

#include "base/launcher.h"
#include "base/text.h"
#include "record.h"
#include "seats.h"

#define COUNT(array) (sizeof(array) / sizeof(*(array)))
#define SET_TEXT(field, text) snprintf(field, sizeof(field), "%s", text)
/* The ranks that the job waits for. One that only registers memory may be a helper or a daemon. */
#define MAIN_ROLES (JOB_STARTED | JOB_MPI)
/* A rank that ends before the others have started waits for them, for at most two seconds. */
#define WAITS 200
#define WAIT_NS 10000000

/* What JOB_VARIABLE holds, in hexadecimal with a dot after each. */
struct bequest {
	uint64_t pid, identity, key;
};

static struct bequest own;
static struct job_account account; /* this process's latest copy */
static struct seat *seat, lone_seat;

static struct bequest read_bequest(void)
{
	static const char digits[] = "0123456789abcdef";
	const char *text = getenv(JOB_VARIABLE), *digit;
	uint64_t numbers[3] = { 0 };

	for (size_t i = 0; i < COUNT(numbers); i++, text++) {
		for (; text && *text && (digit = strchr(digits, *text)); text++)
			numbers[i] = numbers[i] << 4 | (uint64_t)(digit - digits);
		if (!text || *text != '.')
			return (struct bequest){ 0 };
	}
	return (struct bequest){ numbers[0], numbers[1], numbers[2] };
}

int job_bequeath(void)
{
	char text[64];

	snprintf(text, sizeof(text), "%" PRIx64 ".%" PRIx64 ".%" PRIx64 ".", own.pid, own.identity,
		 own.key);
	return setenv(JOB_VARIABLE, text, 1) ? errno : 0;
}

bool job_started_this_process(void)
{
	return read_bequest().pid == (uint64_t)getpid();
}

/* The kernel gives each program 16 random bytes. They are also the stack's canary, so only a mix
 * of both halves may be seen. */
static uint64_t random_number(void)
{
	const void *bytes = (const void *)getauxval(AT_RANDOM);
	uint64_t halves[2] = { 0 };
	struct timespec now;

	if (bytes)
		memcpy(halves, bytes, sizeof(halves));
	clock_gettime(CLOCK_REALTIME, &now);
	return (halves[0] * 0x9e3779b97f4a7c15u ^ halves[1]) + (uint64_t)now.tv_nsec +
	       ((uint64_t)getpid() << 32);
}

/* Absolute, since the program may change its working folder. */
static void choose_record_folder(void)
{
	const char *setting = secure_getenv("OMH_RECORD");
	const struct omh_text folder = omh_text_trim(setting, setting ? strlen(setting) : 0);
	size_t used = 0;
	bool is_on = true;

	if (!folder.length || (!omh_parse_flag(setting, &is_on) && !is_on))
		return;
	if (*folder.start != '/' && getcwd(account.folder, sizeof(account.folder) - 1)) {
		used = strlen(account.folder);
		account.folder[used++] = '/';
	}
	snprintf(account.folder + used, sizeof(account.folder) - used, "%.*s", (int)folder.length,
		 folder.start);
}

static void open_account(const struct omh_launcher *launcher, bool is_lone)
{
	const char *user = getenv("LOGNAME") ? getenv("LOGNAME") : getenv("USER");

	account = (struct job_account){
		.id = random_number(),
		.began = time(NULL),
		.expected_ranks = is_lone ? 0 : launcher->node_ranks,
		.expected_is_exact = !launcher->node_ranks_is_estimate,
		.has_pmi = launcher->has_pmi,
		.lone_rank = is_lone ? launcher->rank : -1,
	};
	SET_TEXT(account.user, user ? user : "");
	SET_TEXT(account.launcher, launcher->name);
	SET_TEXT(account.job, launcher->job);
	SET_TEXT(account.step, launcher->step);
	choose_record_folder();
}

/* So that the job of omh protect -- mpirun does not go on to say that nothing happened. */
static void tell_outer_job(uint64_t key)
{
	struct job_account outer;
	struct seats seats;

	if (!seats_open(&seats, key, false, &outer))
		return;
	outer.holds_a_job = true;
	seats_close(&seats, &outer);
}

/* Chooses the job. A descendant of a rank stays in that rank's, unless a launcher lies between. */
static bool inherits_job(const struct omh_launcher *launcher)
{
	const struct bequest inherited = read_bequest();

	own = (struct bequest){ (uint64_t)getpid(), launcher->identity, inherited.key };
	if (inherited.pid && (inherited.pid == own.pid || inherited.identity == own.identity))
		return true;
	if (inherited.pid)
		tell_outer_job(inherited.key);
	own.key = own.identity ? own.identity + omh_launcher_proxy() : random_number();
	return false;
}

/* Leaves the file open if it gives true. */
static bool take_seat(struct seats *seats, enum job_role role)
{
	const struct omh_launcher launcher = omh_launcher_read();
	const bool is_inherited = inherits_job(&launcher);
	const struct job_process self = job_process_self();

	if (!is_inherited && launcher.rank <= 0)
		seats_sweep();
	seat = NULL;
	if (seats_open(seats, own.key, true, &account) &&
	    !(seat = seats_map(seats, seats_find(seats, &self))))
		seats_close(seats, account.id ? &account : NULL);
	if (!seat || !account.id)
		open_account(&launcher, !seat || !launcher.identity);
	if (!seat)
		seat = memset(&lone_seat, 0, sizeof(lone_seat));
	if (!seat->process.pid) {
		*seat = (struct seat){ .process = self };
		seat->is_counted = role == JOB_STARTED && (!is_inherited || !account.started);
		account.started += seat->is_counted;
	}
	account.has_rank_zero |= launcher.rank <= 0;
	return seat != &lone_seat;
}

/* False for a rank that keeps its own account, or whose job has been closed. */
static bool reopen(struct seats *seats)
{
	struct job_account stored;

	if (!seat || seat == &lone_seat || !seats_open(seats, own.key, false, &stored))
		return false;
	if (stored.id == account.id)
		account = stored;
	else
		seats_close(seats, &stored);
	return stored.id == account.id;
}

struct omh_report *job_join(enum job_role role, const char *program)
{
	struct seats seats;
	const bool is_open =
		own.pid == (uint64_t)getpid() ? reopen(&seats) : take_seat(&seats, role);
	const bool is_news = program && role > account.program_role;

	account.mpi_ranks += role == JOB_MPI && !(seat->roles & JOB_MPI);
	seat->roles |= role;
	if (program && role >= account.program_role) {
		SET_TEXT(account.program, program);
		account.program_role = role;
	}
	if (is_open)
		seats_close(&seats, &account);
	/* A job that is killed is left with this record. A lone rank's would not survive its exec.
	 */
	if (is_news && (is_open || role != JOB_STARTED))
		record_begin(&account);
	return &seat->report;
}

bool job_is_first_to_say(const char *text)
{
	const uint64_t hash = omh_launcher_hash(0, text) | 1;
	struct seats seats;
	const bool is_open = reopen(&seats);
	uint64_t *said = account.said;
	bool is_first;

	while (*said && *said != hash && said < account.said + COUNT(account.said) - 1)
		said++;
	is_first = *said != hash;
	*said = hash;
	if (is_open)
		seats_close(&seats, &account);
	return is_first;
}

/* A rank may be writing its text as we read it, so nothing is taken on trust. */
#define COPY_TEXT(to, from, field)                                                                 \
	snprintf((to)->field, sizeof((to)->field), "%.*s", (int)sizeof((to)->field) - 1,           \
		 (from)->field)

static void add_report(struct job_account *to, const struct omh_report *more)
{
	struct omh_report *sum = &to->sum;

	for (size_t i = 0; i < OMH_RUNTIMES; i++) {
		sum->runtimes[i].seen |= more->runtimes[i].seen;
		sum->runtimes[i].hits += more->runtimes[i].hits;
		sum->runtimes[i].misses += more->runtimes[i].misses;
	}
	sum->peak_pinned_bytes += more->peak_pinned_bytes;
	sum->unproved += more->unproved;
	sum->prevented += verdict_prevented(more);
	sum->has_cause |= more->has_cause;
	if (!*sum->cause)
		COPY_TEXT(sum, more, cause);
	if (more->unproved && !*sum->unproved_cause)
		COPY_TEXT(sum, more, unproved_cause);
	if (*more->level_name && (!*sum->level_name || more->level < sum->level)) {
		sum->level = more->level;
		COPY_TEXT(sum, more, level_name);
		COPY_TEXT(sum, more, level_cause);
	}
	to->unprotected_ranks += more->has_cause;
}

void job_record_cause(void)
{
	static atomic_flag has_run = ATOMIC_FLAG_INIT;
	static struct job_account so_far; /* too large for a hook's stack */

	if (atomic_flag_test_and_set(&has_run) || !*account.folder ||
	    !job_is_first_to_say(__func__))
		return;
	so_far = account;
	add_report(&so_far, &seat->report);
	record_begin(&so_far);
}

static bool others_run(const struct seats *seats)
{
	const uint32_t awaited = seat->roles & MAIN_ROLES ? MAIN_ROLES : ~0u;
	struct seat other;

	for (unsigned i = 0; i < seats->count; i++)
		if (seats_read(seats, i, &other) && other.roles & awaited &&
		    memcmp(&other.process, &seat->process, sizeof(other.process)) != 0 &&
		    job_process_runs(&other.process, &seat->process))
			return true;
	return false;
}

/* Only a job that ends at once can have late ranks. One that omh protect did not start has been
 * through MPI_Init, which waits for all. */
static bool may_have_late_ranks(bool is_cut_short)
{
	const uint32_t joined =
		account.started > account.mpi_ranks ? account.started : account.mpi_ranks;

	return joined < account.expected_ranks &&
	       (is_cut_short ? seat->roles & MAIN_ROLES : seat->is_counted);
}

/* Those that were killed, and helpers that still run. */
static void add_the_rest(const struct seats *seats)
{
	struct seat other;

	for (unsigned i = 0; i < seats->count; i++)
		if (seats_read(seats, i, &other)) {
			add_report(&account, &other.report);
			account.killed_mpi_ranks += !!(other.roles & JOB_MPI);
		}
}

const struct job_account *job_leave(const struct advice_usage *usage, bool is_cut_short)
{
	struct seats seats;
	bool is_open, is_last = seat == &lone_seat;

	for (int waits = 0; (is_open = reopen(&seats)); waits++) {
		is_last = !others_run(&seats);
		if (!is_last || waits == WAITS || !may_have_late_ranks(is_cut_short))
			break;
		seats_close(&seats, &account);
		nanosleep(&(struct timespec){ .tv_nsec = WAIT_NS }, NULL);
	}
	if (!seat || !seat->process.pid)
		return NULL;
	add_report(&account, &seat->report);
	advice_add(&account.usage, usage);
	account.is_stopped |= is_cut_short;
	account.ended += seat->is_counted;
	seat->process.pid = 0;
	if (is_open && is_last)
		add_the_rest(&seats);
	if (is_open)
		seats_close(&seats, is_last ? NULL : &account);
	/* A helper that outlasts its job still owes the user its bad news. */
	return is_last || is_cut_short || (!is_open && seat->report.has_cause) ? &account : NULL;
}
