/* Reads and writes through the pages that a key pinned. Any thread; they may wait for a peer. */
#include <errno.h>
#include <poll.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "ring.h"

enum {
	MOVE_STEP = 1 << 30,  /* the length and the result of one request are 32 bits */
	PEEK_STEP = 32 << 10, /* fits an empty socket, so that the write never waits */
};

struct request {
	bool done;
	int result;
};

/* Drops the lock while it waits, so that a read never holds up the write that it waits for. */
static void reap_one(struct process *process)
{
	struct io_uring_cqe *completion;

	process->reaping = true;
	pthread_mutex_unlock(&process->lock);
	int error = io_uring_wait_cqe(&process->ring, &completion);

	pthread_mutex_lock(&process->lock);
	if (!error) {
		struct request *request = io_uring_cqe_get_data(completion);

		if (request)
			*request = (struct request){ .done = true, .result = completion->res };
		io_uring_cqe_seen(&process->ring, completion);
	}
	process->reaping = false;
	pthread_cond_broadcast(&process->reaped);
}

/* The bytes moved, or a negative errno. */
static int move_some(struct process *process, int opcode, int slot, int fd, const void *addr,
		     size_t length, int64_t offset)
{
	struct request request = { 0 };
	int cancel_state;

	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
	pthread_mutex_lock(&process->lock);
	struct io_uring_sqe *entry = io_uring_get_sqe(&process->ring);

	if (entry) {
		io_uring_prep_rw(opcode, entry, fd, addr, (unsigned)length, (uint64_t)offset);
		entry->buf_index = (uint16_t)slot;
		io_uring_sqe_set_data(entry, &request);
	}
	int submitted = io_uring_submit(&process->ring);

	if (!entry || io_uring_sq_ready(&process->ring)) {
		request = (struct request){ true, submitted < 0 ? submitted : -EBUSY };
		/* A refused entry goes with the next submission, so it must come to nothing. */
		if (entry) {
			io_uring_prep_nop(entry);
			io_uring_sqe_set_data(entry, NULL);
		}
	}
	process->in_flight++;
	while (!request.done) {
		if (process->reaping)
			pthread_cond_wait(&process->reaped, &process->lock);
		else
			reap_one(process);
	}
	process->in_flight--;
	pthread_mutex_unlock(&process->lock);
	pthread_setcancelstate(cancel_state, NULL);
	return request.result;
}

static int move_all(struct omh_uring *uring, int opcode, void *key, int fd, const char *addr,
		    size_t length, int64_t offset)
{
	bool writing = opcode == IORING_OP_WRITE_FIXED;
	const char *verb = writing ? "write" : "read";
	int slot = uring ? slot_of(uring->process, key) : -1;

	if (slot < 0)
		return omh_set_error(-EINVAL, "the key is not from this io_uring and process");
	if (offset < -1 || (offset > 0 && length > (uint64_t)(INT64_MAX - offset)))
		return omh_set_error(-EINVAL, "cannot %s at offset %jd", verb, (intmax_t)offset);
	while (length) {
		const size_t step = length < MOVE_STEP ? length : MOVE_STEP;
		int moved =
			length > uring->process->lengths[slot]
				? -EFAULT
				: move_some(uring->process, opcode, slot, fd, addr, step, offset);

		if (moved > 0) {
			addr += moved;
			length -= (size_t)moved;
			offset += offset < 0 ? 0 : moved;
		} else if (moved == -EAGAIN) {
			poll(&(struct pollfd){ fd, writing ? POLLOUT : POLLIN, 0 }, 1, -1);
		} else if (moved == -EFAULT) {
			return omh_set_error(moved, "the key does not cover %zu bytes at %p",
					     length, (const void *)addr);
		} else if (moved != -EINTR) {
			return omh_set_error(moved ? moved : -EPIPE,
					     "cannot %s %zu bytes on descriptor %d: %s", verb,
					     length, fd, moved ? strerror(-moved) : "it ended");
		}
	}
	return 0;
}

int omh_uring_write(struct omh_uring *uring, void *key, int fd, const void *addr, size_t length,
		    int64_t offset)
{
	return move_all(uring, IORING_OP_WRITE_FIXED, key, fd, addr, length, offset);
}

int omh_uring_read(struct omh_uring *uring, void *key, int fd, void *addr, size_t length,
		   int64_t offset)
{
	return move_all(uring, IORING_OP_READ_FIXED, key, fd, addr, length, offset);
}

int omh_uring_peek(struct omh_uring *uring, void *key, const void *addr, size_t length, void *copy)
{
	int ends[2], error = 0;

	if (!copy)
		return omh_set_error(-EINVAL, "omh_uring_peek needs a place for the copy");
	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends))
		return omh_set_error(-errno, "cannot make a socket pair: %s", strerror(errno));
	for (size_t done = 0; done < length && !error; done += PEEK_STEP) {
		size_t step = length - done < PEEK_STEP ? length - done : PEEK_STEP;

		error = omh_uring_write(uring, key, ends[0], (const char *)addr + done, step, -1);
		if (!error && read(ends[1], (char *)copy + done, step) != (ssize_t)step)
			error = omh_set_error(-EFAULT, "cannot store the copy at %p", copy);
	}
	close(ends[0]);
	close(ends[1]);
	return error;
}
