/*
 * The start of the checker in a process, at its first use of MPI or verbs, and the two streams that
 * feed it: the wrappers' buffers and the library's release events.
 */
#include "checker.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "blocks.h"
#include "busy.h"
#include "contrib/observe/mpi/mpi_abi.h"
#include "contrib/observe/mpi/site.h"
#include "contrib/observe/protection.h"
#include "pinned.h"
#include "route.h"

/* MPI copies a smaller buffer, and does not register it. */
#define REGISTERED_FROM 8192

/* Hook context. */
static void on_release(void *address, size_t length, unsigned flags, void *arg)
{
	const uintptr_t start = (uintptr_t)address;
	const uintptr_t end = length < UINTPTR_MAX - start ? start + length : UINTPTR_MAX;

	(void)arg;
	/* No page has gone. If only some code has got past the hooks, the kernel stands in. */
	if (flags & OMH_EVENT_SUPPORT_LOST) {
		if (!(omh_support() & OMH_SUPPORT_RELEASE))
			checker_fall_short("releases stopped being seen while the program ran");
		return;
	}
	/* Late ones come from another thread, perhaps after the next use: the watches stand in. */
	if (flags & (OMH_EVENT_LATE | OMH_EVENT_MALLOC))
		return;
	/* What MPI releases inside a call, such as a window's memory, is its own business. */
	if (!(flags & OMH_EVENT_PRECAUTION) && !mpi_depth)
		busy_released(start, end, NULL);
	pinned_released(start, end, flags);
}

/* Written out in full first, so that a full disk is an error here and not a signal later. */
static struct check_log *open_log(const char *folder)
{
	void *log = MAP_FAILED;
	char path[PATH_MAX];
	int fd, error;

	snprintf(path, sizeof(path), "%s/XXXXXX", folder);
	fd = mkostemp(path, O_CLOEXEC);
	error = fd < 0 ? errno : posix_fallocate(fd, 0, sizeof(struct check_log));
	if (!error) {
		log = mmap(NULL, sizeof(struct check_log), PROT_READ | PROT_WRITE, MAP_SHARED, fd,
			   0);
		error = log == MAP_FAILED ? errno : 0;
	}
	if (fd >= 0)
		close(fd);
	if (error)
		omh_warn("this process is not checked, for want of a file in omh check's folder",
			 strerror(error));
	return error ? NULL : log;
}

static void note_components(struct check_log *log)
{
	struct omh_component_info info = { .size = sizeof(info) };
	const char *no_kernel = "this build has no uffd component";
	bool has_hooks = false;

	for (size_t i = 0; !omh_component_read(i, &info); i++) {
		if (!strcmp(info.name, "uffd"))
			no_kernel = info.active ? "" : info.reason;
		else
			has_hooks |= info.active;
	}
	if (!has_hooks)
		checker_fall_short("no memory component hooks releases (omh info says why)");
	snprintf(log->no_kernel, sizeof(log->no_kernel), "%s", no_kernel);
}

static void stop_in_child(void)
{
	checker_log = NULL;
}

static void start(void)
{
	const int saved_errno = errno;
	const char *folder = secure_getenv(CHECK_FOLDER_VARIABLE);
	struct check_log *log = folder ? open_log(folder) : NULL;

	if (log) {
		log->pid = getpid();
		log->rank = -1;
		pthread_atfork(NULL, NULL, stop_in_child);
		checker_log = log;
		if (omh_init() || pinned_start() || omh_release_subscribe(on_release, NULL))
			checker_fall_short(omh_last_error());
		else if (!(omh_support() & OMH_SUPPORT_RELEASE))
			checker_fall_short("releases cannot all be seen (omh info says why)");
		route_start();
		note_components(log);
		blocks_note_rivals();
	}
	errno = saved_errno;
}

void checker_start(void)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	pthread_once(&once, start);
}

static void note_unseen(const char *why)
{
	struct check_log *log = checker_log;

	if (log)
		log->missed_calls = true;
	checker_fall_short(why);
}

/* Whenever it can be done, since the process may yet crash. */
static void take_stock(struct check_log *log)
{
	note_components(log);
	log->protection = protection_now();
	mpi_each_unseen(note_unseen);
}

void checker_mpi_started(void)
{
	int (*has_world)(int *answer) = mpi_abi_find("PMPI_Initialized");
	int (*get_parent)(word * comm) = mpi_abi_find("PMPI_Comm_get_parent");
	const struct mpi_abi *mpi = mpi_abi();
	struct check_log *log = checker_log;
	word parent = 0;
	int answer = 0;

	if (!log)
		return;
	__atomic_fetch_add(&log->unfinished, 1, __ATOMIC_RELAXED);
	take_stock(log);
	/* A session has no world, and may begin after the world has ended. */
	if (log->ranks || !mpi || !has_world || has_world(&answer) || !answer)
		return;
	mpi->comm_rank(mpi->comm_world, &log->rank);
	mpi->comm_size(mpi->comm_world, &log->ranks);
	log->is_spawned = get_parent && !get_parent(&parent) && parent != mpi->comm_null;
}

void checker_mpi_ended(void)
{
	struct check_log *log = checker_log;

	if (!log)
		return;
	/* Which session a request or a window belongs to is not followed. */
	if (busy_end_all() && log->unfinished > 1)
		checker_note_gap(CHECK_GAP_SESSION);
	if (log->unfinished)
		__atomic_fetch_sub(&log->unfinished, 1, __ATOMIC_RELAXED);
	take_stock(log);
}

void checker_spawned(unsigned children)
{
	struct check_log *log = checker_log;

	if (log)
		__atomic_fetch_add(&log->children, children, __ATOMIC_RELAXED);
}

void checker_buffer(const struct mpi_call *call, const struct mpi_buffer *buffer)
{
	const bool has_gaps = buffer->span > buffer->bytes;
	const bool is_registered =
		!has_gaps && buffer->bytes >= REGISTERED_FROM && call->path != PATH_FILE;
	struct use use = { .start = buffer->start,
			   .end = buffer->start + buffer->span,
			   .call = call->name,
			   .until = call->until,
			   .role = buffer->access != 0 };
	struct check_log *log = checker_log;

	if (!log)
		return;
	__atomic_fetch_add(&log->buffers, 1, __ATOMIC_RELAXED);
	if (!is_registered && call->until == UNTIL_RETURN)
		return;
	use.site = site_of_call(call);
	if (is_registered)
		pinned_use(&use);
	if (call->until == UNTIL_RETURN)
		return;
	/* What lies in the gaps may be anyone's: only the two ends are certainly MPI's. */
	if (has_gaps) {
		struct use first = use;

		checker_note_gap(CHECK_GAP_DATATYPE);
		first.end = use.start + 1;
		busy_add(call, &first);
		use.start = use.end - 1;
		use.role = 2;
	}
	busy_add(call, &use);
}

__attribute__((destructor)) static void finish(void)
{
	if (checker_log)
		take_stock(checker_log);
}
