/*
 * The file in /dev/shm where a job's ranks on one node meet. Its first page holds their account.
 * Each further page is a seat: one rank's record, which that rank maps, so that it outlasts a
 * crash. Nobody keeps the file open, so a program may close every descriptor, and may exec.
 *
 * All of this is async-signal-safe, because _exit ends here too.
 */
#ifndef OMH_JOB_SEATS_H
#define OMH_JOB_SEATS_H

#include <signal.h>

#include "account.h"
#include "process.h"

struct seat {
	struct job_process process; /* the seat is free if its pid is 0 */
	uint32_t roles;
	bool is_counted; /* among the ranks that omh protect started; a nested one is not */
	struct omh_report report;
};

/* The file, while this thread has it to itself and takes no signals. */
struct seats {
	int fd;
	unsigned count;
	uint64_t key;
	sigset_t signals;
	int cancel_state;
};

/*
 * Locks the job's file and reads its account. With create, a new file takes the place of one that
 * is missing or that a killed job left, and account is then all zeros. False if there is none.
 */
bool seats_open(struct seats *seats, uint64_t key, bool create, struct job_account *account);
/* Stores the account and unlocks. With NULL, it removes the file. */
void seats_close(struct seats *seats, const struct job_account *account);

/* False if the seat is free. */
bool seats_read(const struct seats *seats, unsigned index, struct seat *seat);
/* The number of the seat that this process has, or of a free one: maybe one past the end. */
unsigned seats_find(const struct seats *seats, const struct job_process *self);
/* Maps a seat for as long as the process lasts. NULL if there is no room. */
struct seat *seats_map(struct seats *seats, unsigned index);

/* Removes the files of this user's killed jobs. */
void seats_sweep(void);

#endif
