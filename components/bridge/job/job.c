/*
 * The folder in which a job's ranks on one node meet.
 *
 * Beside the outcomes, the folder holds empty files: rank.PID for a rank that runs,
 * left.PID for one that has left, and said.HASH for what has been printed. Names, unlike locks,
 * survive an exec and a program that closes every descriptor.
 */
#include "job.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "components/bridge/job/outcome.h"
#include "launcher.h"

/* Unlike TMPDIR, this is never shared between nodes. */
#define PARENT "/dev/shm"
#define FOLDER_PREFIX "opal_memhooks.%u."
#define PATH_SIZE 128
#define ABANDONED_AFTER_S 60
/* A rank that ends before the others have started waits for them, for at most two seconds. */
#define WAITS 200
#define WAIT_NS 10000000

static char job_folder[PATH_SIZE / 2];
static unsigned expected_ranks;

struct census {
	unsigned ranks, running, left;
	bool has_spoken;
};

void job_each_entry(int folder, void (*visit)(int folder, const char *name, void *arg), void *arg)
{
	struct dirent64 entries[4]; /* readdir would call malloc */
	long size;

	lseek(folder, 0, SEEK_SET);
	while ((size = syscall(SYS_getdents64, folder, entries, sizeof(entries))) > 0)
		for (long at = 0; at < size;) {
			const struct dirent64 *entry = (const void *)((const char *)entries + at);

			if (entry->d_name[0] != '.')
				visit(folder, entry->d_name, arg);
			at += entry->d_reclen;
		}
}

/* Anyone can write to PARENT, so a name there may be another user's, or a link. */
static int open_own_folder(int parent, const char *name, struct stat *status)
{
	const int folder = openat(parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);

	if (folder < 0 || (fstat(folder, status) == 0 && status->st_uid == geteuid()))
		return folder;
	close(folder);
	errno = EPERM;
	return -1;
}

static void count_entry(int folder, const char *name, void *arg)
{
	struct census *census = arg;
	const bool is_rank = strncmp(name, "rank.", 5) == 0;
	const bool has_left = strncmp(name, "left.", 5) == 0;

	(void)folder;
	census->ranks += is_rank || has_left;
	census->left += has_left;
	census->running += is_rank && kill(atoi(name + 5), 0) == 0;
	census->has_spoken |= strncmp(name, "said.", 5) == 0;
}

static struct census take_census(int folder)
{
	struct census census = { 0 };

	job_each_entry(folder, count_entry, &census);
	return census;
}

static void remove_entry(int folder, const char *name, void *arg)
{
	(void)arg;
	unlinkat(folder, name, 0);
}

static void remove_folder(int folder, int parent, const char *name)
{
	job_each_entry(folder, remove_entry, NULL);
	unlinkat(parent, name, AT_REMOVEDIR);
}

/* A job that is killed leaves its folder behind, for this user's next job to remove. */
static void remove_if_abandoned(int parent, const char *name, void *prefix)
{
	struct stat status;
	int folder;

	if (strncmp(name, prefix, strlen(prefix)) != 0 ||
	    (folder = open_own_folder(parent, name, &status)) < 0)
		return;
	if (time(NULL) - status.st_mtime > ABANDONED_AFTER_S && !take_census(folder).running)
		remove_folder(folder, parent, name);
	close(folder);
}

static const char *entry_path(char path[static PATH_SIZE], const char *kind, uint64_t number)
{
	snprintf(path, PATH_SIZE, "%s/%s.%" PRIu64, job_folder, kind, number);
	return path;
}

/* 0 or an errno. */
static int make_entry(const char *kind, uint64_t number)
{
	char path[PATH_SIZE];
	const int file =
		open(entry_path(path, kind, number), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);

	return file < 0 ? errno : close(file);
}

bool job_is_first_to_say(const char *text)
{
	return !*job_folder || make_entry("said", launcher_hash(0, text)) != EEXIST;
}

static void name_folder(char path[static sizeof(job_folder)], uint64_t job)
{
	snprintf(path, sizeof(job_folder), PARENT "/" FOLDER_PREFIX "%016" PRIx64, geteuid(), job);
}

/* Takes up the folder that the environment names, if it is one that job_join could have made. */
static void inherit_folder(void)
{
	const char *path = secure_getenv(OMH_OUTCOME_VARIABLE);
	const char *dot = path ? strrchr(path, '.') : NULL;

	if (dot)
		name_folder(job_folder, strtoull(dot + 1, NULL, 16));
	if (!dot || strcmp(path, job_folder) != 0)
		*job_folder = '\0';
}

static int make_folder(void)
{
	const int parent = open(PARENT, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	char prefix[PATH_SIZE];
	struct stat status;
	int folder;

	if (parent < 0)
		return errno;
	snprintf(prefix, sizeof(prefix), FOLDER_PREFIX, geteuid());
	job_each_entry(parent, remove_if_abandoned, prefix);
	close(parent);
	if ((mkdir(job_folder, 0700) && errno != EEXIST) ||
	    (folder = open_own_folder(AT_FDCWD, job_folder, &status)) < 0)
		return errno;
	return close(folder);
}

int job_join(void)
{
	const struct launcher launcher = launcher_find();
	char path[sizeof(job_folder)];
	int error;

	name_folder(path, launcher.job);
	expected_ranks = launcher.ranks;
	inherit_folder();
	/* As under omh protect -- mpirun: the outer job must not say that nothing happened. */
	if (strcmp(path, job_folder) != 0)
		job_is_first_to_say("");
	memcpy(job_folder, path, sizeof(path));
	error = make_folder();
	if (!error && (error = make_entry("rank", (uint64_t)getpid())) == EEXIST)
		error = 0;
	if (!error && setenv(OMH_OUTCOME_VARIABLE, job_folder, 1))
		error = errno;
	if (error)
		*job_folder = '\0';
	return error;
}

bool job_resume(void)
{
	const struct launcher launcher = launcher_find();
	char path[PATH_SIZE];

	name_folder(path, launcher.job);
	expected_ranks = launcher.ranks;
	inherit_folder();
	if (launcher.ranks && strcmp(path, job_folder) != 0)
		return job_join() == 0;
	return *job_folder && access(entry_path(path, "rank", (uint64_t)getpid()), F_OK) == 0;
}

void job_leave(void (*speak)(const struct job_end *end))
{
	char rank[PATH_SIZE], left[PATH_SIZE], claimed[PATH_SIZE];
	struct census census;
	struct stat status;
	int folder;

	if (!*job_folder || (folder = open_own_folder(AT_FDCWD, job_folder, &status)) < 0)
		return;
	rename(entry_path(rank, "rank", (uint64_t)getpid()),
	       entry_path(left, "left", (uint64_t)getpid()));
	/* If no rank is found at all, the folder has been emptied by the last. */
	for (int waits = 0; census = take_census(folder),
		 census.ranks && !census.running && census.ranks < expected_ranks && waits < WAITS;
	     waits++)
		nanosleep(&(struct timespec){ .tv_nsec = WAIT_NS }, NULL);
	/* Several may find that they are the last, but only one can rename the folder. */
	snprintf(claimed, sizeof(claimed), "%s.%d", job_folder, getpid());
	if (census.ranks && !census.running && rename(job_folder, claimed) == 0) {
		if (speak)
			speak(&(struct job_end){ folder, MAX(census.ranks, expected_ranks),
						 census.left, census.has_spoken });
		remove_folder(folder, AT_FDCWD, claimed);
	}
	close(folder);
}
