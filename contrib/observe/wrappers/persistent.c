#include "persistent.h"

#include <pthread.h>
#include <search.h>
#include <stdlib.h>

#include "contrib/observe/mpi/mpi_abi.h"

struct kept {
	uintptr_t request;
	struct kept *next;
	struct kept *last; /* in the first, which is the one in the tree */
	struct mpi_buffer buffer;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static void *tree;

static int by_request(const void *left, const void *right)
{
	const struct kept *a = left, *b = right;

	return (a->request > b->request) - (a->request < b->request);
}

static struct kept *first_of(uintptr_t request)
{
	struct kept **node = tfind(&(struct kept){ .request = request }, &tree, by_request);

	return node ? *node : NULL;
}

void persistent_add(const struct mpi_call *call, const struct mpi_buffer *buffer)
{
	struct kept *kept = malloc(sizeof(*kept)), **first = NULL;

	pthread_mutex_lock(&lock);
	if (kept) {
		*kept = (struct kept){ call->handle, NULL, kept, *buffer };
		first = tsearch(kept, &tree, by_request);
	}
	if (!first) {
		mpi_note_unseen("there was no memory to keep a persistent request");
		free(kept);
	} else if (*first != kept) {
		(*first)->last->next = kept;
		(*first)->last = kept;
	}
	pthread_mutex_unlock(&lock);
}

void persistent_start(const struct mpi_call *call, mpi_buffer_fn *found)
{
	pthread_mutex_lock(&lock);
	for (const struct kept *kept = first_of(call->handle); kept; kept = kept->next)
		found(call, &kept->buffer);
	pthread_mutex_unlock(&lock);
}

void persistent_forget(uintptr_t request)
{
	struct kept *kept;

	pthread_mutex_lock(&lock);
	if ((kept = first_of(request)))
		tdelete(kept, &tree, by_request);
	pthread_mutex_unlock(&lock);
	for (struct kept *next; kept; kept = next) {
		next = kept->next;
		free(kept);
	}
}
