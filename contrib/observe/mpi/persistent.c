/* A hash table from persistent requests to their buffers, oldest first. */
#include "persistent.h"

#include <pthread.h>
#include <stdlib.h>

#include "mpi_abi.h"

struct kept {
	struct kept *next;
	uintptr_t request;
	struct mpi_buffer buffer;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct kept *buckets[MPI_HANDLE_BUCKETS];

void persistent_add(const struct mpi_call *call, const struct mpi_buffer *buffer)
{
	struct kept *kept = malloc(sizeof(*kept)), **link;

	if (!kept) {
		mpi_note_unseen("there was no memory to keep a persistent request");
		return;
	}
	*kept = (struct kept){ NULL, call->handle, *buffer };
	pthread_mutex_lock(&lock);
	for (link = &buckets[mpi_handle_bucket(call->handle)]; *link;)
		link = &(*link)->next;
	*link = kept;
	pthread_mutex_unlock(&lock);
}

void persistent_start(const struct mpi_call *call)
{
	pthread_mutex_lock(&lock);
	for (struct kept *kept = buckets[mpi_handle_bucket(call->handle)]; kept; kept = kept->next)
		if (kept->request == call->handle)
			observe_buffer(call, &kept->buffer);
	pthread_mutex_unlock(&lock);
}

void persistent_forget(uintptr_t request)
{
	pthread_mutex_lock(&lock);
	for (struct kept **link = &buckets[mpi_handle_bucket(request)], *kept; (kept = *link);) {
		if (kept->request == request) {
			*link = kept->next;
			free(kept);
		} else {
			link = &kept->next;
		}
	}
	pthread_mutex_unlock(&lock);
}
