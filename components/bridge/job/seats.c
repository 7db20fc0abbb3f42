#include "seats.h"

#include <dirent.h>
#include <errno.h>
#include <inttypes.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/resource.h>

#include "status.h"

/* Unlike TMPDIR, this is never shared between nodes. */
#define FOLDER "/dev/shm"
/* The sizes keep apart builds that lay the file out differently. */
#define PREFIX "opal_memhooks.%u.%zx%zx."
#define PREFIX_ARGUMENTS geteuid(), sizeof(struct job_account), sizeof(struct seat)
#define PATH_SIZE 96
#define ATTEMPTS 16

_Static_assert(sizeof(struct job_account) <= 4096 && sizeof(struct seat) <= 4096,
	       "each fits the smallest page");

static off_t offset_of(unsigned index)
{
	return ((off_t)index + 1) * getpagesize();
}

static const char *path_of(char path[static PATH_SIZE], uint64_t key)
{
	snprintf(path, PATH_SIZE, FOLDER "/" PREFIX "%016" PRIx64, PREFIX_ARGUMENTS, key);
	return path;
}

/* A hole would raise SIGBUS on a full disk, and growing past ulimit -f raises SIGXFSZ. */
static bool reserve(int fd, off_t offset, size_t size)
{
	struct rlimit limit;

	return !getrlimit(RLIMIT_FSIZE, &limit) && (rlim_t)offset + size <= limit.rlim_cur &&
	       !posix_fallocate(fd, offset, (off_t)size);
}

/* A mapping or a forked child may still refer to the open file, so closing would not unlock. */
static void unlock(const struct seats *seats)
{
	flock(seats->fd, LOCK_UN);
	close(seats->fd);
}

/* 0 or an errno. Anyone can write to FOLDER, so a name there may be another user's, or a link. */
static int lock(struct seats *seats, const char *path, int flags, int how)
{
	struct stat status;
	int error = 0;

	seats->fd = open(path, O_RDWR | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC | flags, 0600);
	if (seats->fd < 0)
		return errno;
	if (!job_status(seats->fd, "", &status) || !S_ISREG(status.st_mode) ||
	    status.st_uid != geteuid() || status.st_nlink > 1 || flock(seats->fd, how))
		error = EPERM;
	else if (!job_status(seats->fd, "", &status) || !status.st_nlink)
		error = ESTALE; /* it was removed while we waited */
	if (error)
		unlock(seats);
	seats->count = status.st_size ? (unsigned)((status.st_size - 1) / getpagesize()) : 0;
	return error;
}

bool seats_read(const struct seats *seats, unsigned index, struct seat *seat)
{
	return pread(seats->fd, seat, sizeof(*seat), offset_of(index)) == sizeof(*seat) &&
	       seat->process.pid;
}

static bool anyone_runs(const struct seats *seats)
{
	const struct job_process self = job_process_self();
	struct seat seat;

	for (unsigned i = 0; i < seats->count; i++)
		if (seats_read(seats, i, &seat) && job_process_runs(&seat.process, &self))
			return true;
	return false;
}

/* The last rank to leave removes the file, so one in which nobody runs is a killed job's. */
static int lock_live(struct seats *seats, const char *path, bool create)
{
	int error = lock(seats, path, create ? O_CREAT : 0, LOCK_EX);

	if (error || !create)
		return error;
	if (seats->count ? anyone_runs(seats) : reserve(seats->fd, 0, sizeof(struct job_account)))
		return 0;
	unlink(path);
	unlock(seats);
	return seats->count ? ESTALE : ENOSPC;
}

/* A thread that was cancelled with the lock held would stop every rank of the node at its end. */
static void hold_interruptions(struct seats *seats)
{
	sigset_t all;

	sigfillset(&all);
	sigprocmask(SIG_BLOCK, &all, &seats->signals);
	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &seats->cancel_state);
}

static void allow_interruptions(const struct seats *seats)
{
	pthread_setcancelstate(seats->cancel_state, NULL);
	sigprocmask(SIG_SETMASK, &seats->signals, NULL);
}

bool seats_open(struct seats *seats, uint64_t key, bool create, struct job_account *account)
{
	char path[PATH_SIZE];
	int error = ESTALE;

	hold_interruptions(seats);
	seats->key = key;
	for (int attempt = 0; error == ESTALE && attempt < ATTEMPTS; attempt++)
		error = lock_live(seats, path_of(path, key), create);
	if (error)
		allow_interruptions(seats);
	else if (!seats->count ||
		 pread(seats->fd, account, sizeof(*account), 0) != sizeof(*account))
		memset(account, 0, sizeof(*account));
	return !error;
}

void seats_close(struct seats *seats, const struct job_account *account)
{
	char path[PATH_SIZE];

	if (!account)
		unlink(path_of(path, seats->key));
	else if (reserve(seats->fd, 0, sizeof(*account)))
		(void)!pwrite(seats->fd, account, sizeof(*account), 0);
	unlock(seats);
	allow_interruptions(seats);
}

unsigned seats_find(const struct seats *seats, const struct job_process *self)
{
	unsigned free_seat = seats->count;
	struct seat seat;

	for (unsigned i = seats->count; i-- > 0;)
		if (!seats_read(seats, i, &seat))
			free_seat = i;
		else if (memcmp(&seat.process, self, sizeof(*self)) == 0)
			return i;
	return free_seat;
}

struct seat *seats_map(struct seats *seats, unsigned index)
{
	void *seat;

	if (!reserve(seats->fd, offset_of(index), sizeof(struct seat)))
		return NULL;
	seat = mmap(NULL, sizeof(struct seat), PROT_READ | PROT_WRITE, MAP_SHARED, seats->fd,
		    offset_of(index));
	seats->count += index == seats->count;
	return seat == MAP_FAILED ? NULL : seat;
}

static void remove_if_abandoned(const char *name)
{
	char path[PATH_SIZE];
	struct seats seats = { 0 };

	if (snprintf(path, sizeof(path), FOLDER "/%s", name) >= PATH_SIZE ||
	    lock(&seats, path, 0, LOCK_EX | LOCK_NB))
		return;
	if (!anyone_runs(&seats))
		unlink(path);
	unlock(&seats);
}

void seats_sweep(void)
{
	const int folder = open(FOLDER, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	struct dirent64 entries[8]; /* readdir would call malloc */
	char prefix[PATH_SIZE];
	long size;

	if (folder < 0)
		return;
	snprintf(prefix, sizeof(prefix), PREFIX, PREFIX_ARGUMENTS);
	while ((size = syscall(SYS_getdents64, folder, entries, sizeof(entries))) > 0)
		for (long at = 0; at < size;) {
			const struct dirent64 *entry = (const void *)((const char *)entries + at);

			if (strncmp(entry->d_name, prefix, strlen(prefix)) == 0)
				remove_if_abandoned(entry->d_name);
			at += entry->d_reclen;
		}
	close(folder);
}
