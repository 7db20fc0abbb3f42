/* One rank tells where its buffer is; the other reads or writes it, and says when it is done. */
#include <mpi.h>
#include <sched.h>

#include "job.h"
#include "transport.h"

enum {
	TAG_READY = 1,
	TAG_DONE,
};

/* A software provider moves the peer's bytes only while this rank polls. */
static void receive(const struct remote_access *access, void *data, int size, int tag)
{
	for (int arrived = 0; !arrived; sched_yield()) {
		access->poll();
		MPI_Iprobe(peer, tag, MPI_COMM_WORLD, &arrived, MPI_STATUS_IGNORE);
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
	for (; !access->post(piece, remote, writing); sched_yield())
		access->poll();
	while (!access->poll())
		sched_yield();
	MPI_Send(NULL, 0, MPI_BYTE, peer, TAG_DONE, MPI_COMM_WORLD);
}
