/* Two transports over a local socket: uring, through pinned pages, and null, by address. */
#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "job.h"
#include "opal_memhooks_null.h"
#include "transport.h"

static int stream = -1;

/* The name is in a private folder, so that no other user can take the peer's place. */
static void connect_ranks(void)
{
	struct sockaddr_un mine = { .sun_family = AF_UNIX }, theirs;
	char folder[] = "/tmp/omh-transfer-XXXXXX";
	int end = socket(AF_UNIX, SOCK_STREAM, 0), buffer_size = 1 << 20;

	job_require_system(end >= 0, "make a socket");
	signal(SIGPIPE, SIG_IGN);
	if (rank == 0) {
		job_require_system(mkdtemp(folder), "make a folder in /tmp");
		snprintf(mine.sun_path, sizeof(mine.sun_path), "%s/socket", folder);
		job_require_system(!bind(end, (struct sockaddr *)&mine, sizeof(mine)) &&
					   !listen(end, 1),
				   "listen on a socket");
	}
	job_swap(&mine, &theirs, sizeof(mine));
	if (rank == 0) {
		stream = accept(end, NULL, NULL);
		job_require_system(stream >= 0, "accept rank 1");
		close(end);
		unlink(mine.sun_path);
		rmdir(folder);
	} else {
		job_require_system(!connect(end, (struct sockaddr *)&theirs, sizeof(theirs)),
				   "reach rank 0, which must be on this host");
		stream = end;
	}
	setsockopt(stream, SOL_SOCKET, SO_SNDBUF, &buffer_size, sizeof(buffer_size));
}

static const struct omh_registrar *null_open(const struct options *options)
{
	(void)options;
	connect_ranks();
	return omh_null_registrar();
}

static void null_move(const struct piece *piece, bool sending)
{
	for (size_t done = 0; done < piece->length;) {
		ssize_t moved = sending ? write(stream, piece->data + done, piece->length - done)
					: read(stream, piece->data + done, piece->length - done);

		if (moved > 0)
			done += (size_t)moved;
		else if (!moved || errno != EINTR)
			job_fail("lost rank %d: %s", peer, moved ? strerror(errno) : "it hung up");
	}
}

static void null_close(void)
{
	close(stream);
}

const struct transport null_transport = {
	.name = "null",
	.never_stale = "the null registrar pins no pages",
	.open = null_open,
	.move = null_move,
	.close = null_close,
};

#ifdef TRANSFER_URING
#include <sys/prctl.h>

#include "components/registrar/refusal.h"
#include "opal_memhooks_uring.h"

static struct omh_uring *uring;

static const struct omh_registrar *uring_open(const struct options *options)
{
	char mine[256] = "", theirs[sizeof(mine)];

	(void)options;
	if (omh_uring_open(&uring))
		snprintf(mine, sizeof(mine), "%s", omh_last_error());
	job_swap(mine, theirs, sizeof(mine));
	if (*mine || *theirs) {
		omh_uring_close(uring);
		omh_set_error(-EPERM, "%s", *mine ? mine : theirs);
		return NULL;
	}
	/* io_uring charges a whole huge page to the limit for one small buffer in it. */
	if (locked_memory_limit() != SIZE_MAX)
		prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0);
	connect_ranks();
	return omh_uring_registrar(uring);
}

static void uring_move(const struct piece *piece, bool sending)
{
	if (sending ? omh_uring_write(uring, piece->key, stream, piece->data, piece->length, -1)
		    : omh_uring_read(uring, piece->key, stream, piece->data, piece->length, -1))
		job_fail("lost rank %d: %s", peer, omh_last_error());
}

static void uring_close(void)
{
	omh_uring_close(uring);
	close(stream);
}

const struct transport uring_transport = {
	.name = "uring",
	.open = uring_open,
	.move = uring_move,
	.close = uring_close,
};
#endif
