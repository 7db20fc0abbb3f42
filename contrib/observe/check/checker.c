/*
 * The start of the checker in a process, at its first use of MPI or verbs, and the two streams that
 * feed it: the wrappers' buffers and the library's release events.
 */
#include "checker.h"

#include <errno.h>
#include <fcntl.h>
#include <link.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "contrib/observe/mpi/mpi_abi.h"
#include "contrib/observe/mpi/site.h"
#include "contrib/observe/mpi/wrap.h"
#include "private.h"

/* MPI copies a smaller buffer, and does not register it. */
#define REGISTERED_FROM 8192

struct check_log *_Atomic checker_log;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static OMH_TLS volatile bool is_holder;

bool checker_lock(void)
{
	if (!checker_log || is_holder)
		return false;
	is_holder = true;
	pthread_mutex_lock(&lock);
	return true;
}

void checker_unlock(void)
{
	pthread_mutex_unlock(&lock);
	is_holder = false;
}

void checker_fall_short(const char *why)
{
	struct check_log *log = checker_log;

	if (log && why && !*log->incomplete)
		memccpy(log->incomplete, why, '\0', sizeof(log->incomplete) - 1);
}

/* Hook context. */
static void on_release(void *address, size_t length, unsigned flags, void *arg)
{
	const uintptr_t start = (uintptr_t)address;
	const uintptr_t end = length < UINTPTR_MAX - start ? start + length : UINTPTR_MAX;

	(void)arg;
	if (flags & OMH_EVENT_SUPPORT_LOST)
		checker_fall_short("releases stopped being seen while the program ran");
	/* Late ones come from another thread, perhaps after the next use: the watches stand in. */
	if (flags & (OMH_EVENT_LATE | OMH_EVENT_MALLOC))
		return;
	/* What MPI releases inside a call, such as a window's memory, is its own business. */
	if (!(flags & OMH_EVENT_PRECAUTION) && !wrap_depth)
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

	for (size_t i = 0; !omh_component_read(i, &info); i++) {
		if (!strcmp(info.name, "uffd"))
			no_kernel = info.active ? "" : info.reason;
	}
	log->sees_free = blocks_are_seen();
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
		else if (!(omh_support() & OMH_SUPPORT_BEFORE))
			checker_fall_short("no memory component sees releases (omh info says why)");
		else
			route_start();
		note_components(log);
	}
	errno = saved_errno;
}

void observe_start(void)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	pthread_once(&once, start);
}

static int is_bridge(struct dl_phdr_info *object, size_t size, void *arg)
{
	static const char *const bridges[] = { "libopal_memhooks_ucx", "libopal_memhooks_libfabric",
					       "libopal_memhooks_verbs_preload", "mca_hook_omh",
					       "mca_memory_omh" };

	(void)size, (void)arg;
	for (size_t i = 0; i < sizeof(bridges) / sizeof(*bridges); i++)
		if (!strncmp(basename(object->dlpi_name), bridges[i], strlen(bridges[i])))
			return 1;
	return 0;
}

void checker_learn(void)
{
	int (*has_world)(int *answer) = mpi_abi_find("PMPI_Initialized");
	struct check_log *log = checker_log;
	int answer = 0;

	if (!log)
		return;
	if (dl_iterate_phdr(is_bridge, NULL))
		log->protection = omh_strict_mode() ? CHECK_KERNEL : CHECK_LIBC;
	if (has_world && !has_world(&answer) && answer && mpi_abi()) {
		mpi_abi()->comm_rank(mpi_abi()->comm_world, &log->rank);
		mpi_abi()->comm_size(mpi_abi()->comm_world, &log->ranks);
	}
}

void observe_buffer(const struct mpi_call *call, const struct mpi_buffer *buffer)
{
	const bool has_gaps = buffer->span > buffer->bytes;
	const bool is_registered = !has_gaps && buffer->bytes >= REGISTERED_FROM;
	struct use use = { buffer->start, buffer->start + buffer->span, call->name, NULL };
	struct check_log *log = checker_log;

	if (!log)
		return;
	if (!__atomic_fetch_add(&log->buffers, 1, __ATOMIC_RELAXED))
		checker_learn();
	if (!is_registered && call->until == UNTIL_RETURN)
		return;
	use.site = site_of_call(call);
	if (is_registered)
		pinned_use(&use);
	if (call->until == UNTIL_RETURN)
		return;
	/* What lies in the gaps may be anyone's: only the two ends are certainly MPI's. */
	if (has_gaps) {
		busy_add(call, &(struct use){ use.start, use.start + 1, use.call, use.site });
		use.start = use.end - 1;
	}
	busy_add(call, &use);
}

__attribute__((destructor)) static void finish(void)
{
	if (checker_log)
		checker_fall_short(mpi_unseen());
}
