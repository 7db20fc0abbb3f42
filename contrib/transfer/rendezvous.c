/* One rank tells where its buffer is; the other reads or writes it, and says when it is done. */
#include <mpi.h>
#include <time.h>

#include "job.h"
#include "transport.h"

enum {
	TAG_READY = 1,
	TAG_DONE,
};

/* Spins, then sleeps: on a busy host, a yield would cost a whole time slice. */
static void back_off(int *polls)
{
	if (*polls < 200)
		++*polls;
	else
		nanosleep(&(struct timespec){ .tv_nsec = 20000 }, NULL);
}

/* A software provider moves the peer's bytes only while this rank polls. */
static void receive(const struct remote_access *access, void *data, int size, int tag)
{
	for (int arrived, polls = 0;; back_off(&polls)) {
		access->poll();
		MPI_Iprobe(peer, tag, MPI_COMM_WORLD, &arrived, MPI_STATUS_IGNORE);
		if (arrived)
			break;
	}
	MPI_Recv(data, size, MPI_BYTE, peer, tag, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

void rendezvous(const struct remote_access *access, const struct piece *piece, bool sending)
{
	/* In turn, the sender writes and the receiver reads. */
	static bool writing;
	struct remote remote;

	writing = !writing;
	if (writing != sending) {
		remote = access->expose(piece);
		MPI_Send(&remote, sizeof(remote), MPI_BYTE, peer, TAG_READY, MPI_COMM_WORLD);
		receive(access, NULL, 0, TAG_DONE);
		return;
	}
	receive(access, &remote, sizeof(remote), TAG_READY);
	for (int polls = 0; !access->post(piece, remote, writing); back_off(&polls))
		access->poll();
	for (int polls = 0; !access->poll();)
		back_off(&polls);
	MPI_Send(NULL, 0, MPI_BYTE, peer, TAG_DONE, MPI_COMM_WORLD);
}
