/*
 * The io_uring registrar: a registration is a slot in the sparse fixed-buffer table of one ring
 * that all threads share. Any thread; not from a hook.
 */
#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>

#include "components/memory/common/own.h"
#include "components/registrar/refusal.h"
#include "ring.h"

static int refuse_ring(int error)
{
	if (error == -EPERM || error == -EACCES || error == -ENOSYS)
		return omh_set_error(error, "io_uring is denied or absent here (allow it in the "
					    "container's seccomp profile and by sysctl "
					    "kernel.io_uring_disabled=0)");
	if (error == -ENOMEM)
		return omh_set_error(error, "there is no locked memory left for an io_uring "
					    "(raise the limit with ulimit -l)");
	return omh_set_error(error, "cannot set up an io_uring, which needs Linux 5.13: %s",
			     strerror(-error));
}

static int set_slot(struct process *process, int slot, void *addr, size_t length)
{
	struct iovec range = { addr, length };
	int result;

	do
		result = io_uring_register_buffers_update_tag(&process->ring, (unsigned)slot,
							      &range, NULL, 1);
	while (result == -EINTR);
	return result < 0 ? result : 0;
}

/*
 * Every kernel takes 1 GiB, and later ones more. A kernel checks a buffer's length before it
 * checks whether the range wraps round, so a range that wraps asks without pinning anything.
 */
static size_t ask_max_length(struct process *process)
{
	void *const wrapping = (void *)UINTPTR_MAX;
	size_t length = (size_t)1 << 30;

	while (length < SIZE_MAX / 4 && set_slot(process, 0, wrapping, 2 * length) == -EOVERFLOW)
		length *= 2;
	return length;
}

static int open_ring(struct process *process)
{
	static _Atomic uintptr_t rings;
	struct io_uring_params params = { .sq_thread_idle = OMH_OWN_RING_IDLE };
	int error = io_uring_queue_init_params(8, &process->ring, &params);

	if (error)
		return refuse_ring(error);
	/* Any other ring could discard memory unseen, and makes the process blind. */
	fcntl(process->ring.ring_fd, F_SETSIG, OMH_OWN_RING_SIGNAL);
	/* Empty entries, since the flag for a sparse table needs Linux 5.19. */
	struct iovec *empty = calloc(SLOTS, sizeof(*empty));

	error = empty ? io_uring_register_buffers(&process->ring, empty, SLOTS) : -ENOMEM;
	free(empty);
	if (error) {
		io_uring_queue_exit(&process->ring);
		return refuse_ring(error);
	}
	process->max_length = ask_max_length(process);
	/* Each ring has keys of its own, so another's, or a parent's, never names a slot here. */
	process->first_key = ++rings * SLOTS;
	return 0;
}

/*
 * Before Linux 6.4 an emptied slot stays pinned, and charged to the user's limit, for a second.
 * Unregistering any table waits for that, so an empty one of files serves. It would wait for
 * reads and writes too. Called with the lock held.
 */
static bool hurry_unpinning(struct process *process)
{
	if (!process->lingering || process->in_flight)
		return false;
	io_uring_register_files(&process->ring, &(int){ -1 }, 1);
	while (io_uring_unregister_files(&process->ring) == -EINTR)
		;
	process->lingering = 0;
	return true;
}

/* Whether a retry can succeed. From now on, what lingers leaves room for other processes too. */
static bool meet_limit(struct process *process)
{
	pthread_mutex_lock(&process->lock);
	process->lingering_max = locked_memory_limit() / 4;
	bool released = hurry_unpinning(process);

	pthread_mutex_unlock(&process->lock);
	return released;
}

static int take_slot(struct process *process, size_t length)
{
	pthread_mutex_lock(&process->lock);
	int slot = process->first_key ? 0 : open_ring(process);

	if (!slot && length > process->max_length)
		slot = omh_set_error(-EFBIG,
				     "io_uring cannot pin %zu KiB at once: this kernel's limit is "
				     "%zu GiB (send it in parts)",
				     length / 1024, process->max_length >> 30);
	else if (!slot && process->free_count)
		slot = process->free_slots[--process->free_count];
	else if (!slot && process->used < SLOTS)
		slot = (int)process->used++;
	else if (!slot)
		slot = omh_set_error(-ENOSPC, "all %d fixed buffers of the io_uring are in use",
				     SLOTS);
	if (slot >= 0)
		process->lengths[slot] = length;
	pthread_mutex_unlock(&process->lock);
	return slot;
}

static void return_slot(struct process *process, int slot, bool was_pinned)
{
	pthread_mutex_lock(&process->lock);
	process->free_slots[process->free_count++] = (uint16_t)slot;
	process->lingering += was_pinned ? process->lengths[slot] : 0;
	if (process->lingering_max && process->lingering > process->lingering_max)
		hurry_unpinning(process);
	pthread_mutex_unlock(&process->lock);
}

static int uring_reg(void *context, void *addr, size_t length, unsigned access, void **key)
{
	struct process *process = context;

	(void)access;
	if (!addr || !length || !key)
		return omh_set_error(-EINVAL, "io_uring needs an address, a length and a key");
	int slot = take_slot(process, length);

	if (slot < 0)
		return slot;
	int error = set_slot(process, slot, addr, length);

	if (error == -ENOMEM && meet_limit(process))
		error = set_slot(process, slot, addr, length);
	if (error) {
		return_slot(process, slot, false);
		/* Before Linux 6.5, file mappings have an errno of their own. */
		return refuse_pin(error == -EOPNOTSUPP ? -EFAULT : error, "io_uring", addr, length);
	}
	*key = (void *)(process->first_key + (unsigned)slot);
	return 0;
}

static void uring_dereg(void *context, void *key)
{
	struct process *process = context;
	int slot = slot_of(process, key);

	if (slot < 0)
		return;
	/* Should this fail, the slot's next use unpins the pages. */
	set_slot(process, slot, NULL, 0);
	return_slot(process, slot, true);
}

int omh_uring_open(struct omh_uring **result)
{
	if (!result)
		return omh_set_error(-EINVAL, "omh_uring_open needs a place for the handle");
	struct omh_uring *uring = malloc(sizeof(*uring));

	if (!uring)
		return omh_set_error(-ENOMEM, "there is no memory for an io_uring registrar");
	struct process *process = mmap(NULL, sizeof(*process), PROT_READ | PROT_WRITE,
				       MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	bool mapped = process != MAP_FAILED && !madvise(process, sizeof(*process), MADV_WIPEONFORK);
	int error = mapped ? open_ring(process) : refuse_ring(-errno);

	if (error) {
		if (process != MAP_FAILED)
			munmap(process, sizeof(*process));
		free(uring);
		return error;
	}
	*uring = (struct omh_uring){
		.registrar = { .size = sizeof(struct omh_registrar),
			       .reg = uring_reg,
			       .dereg = uring_dereg,
			       .context = process,
			       .flags = OMH_REGISTRAR_DEREG_ANYWHERE | OMH_REGISTRAR_USER_LIMIT,
			       .max_length = process->max_length },
		.process = process,
	};
	*result = uring;
	return 0;
}

void omh_uring_close(struct omh_uring *uring)
{
	if (!uring)
		return;
	if (uring->process->first_key) {
		/* Closing alone unpins later, and not at all while a child has the descriptor. */
		io_uring_unregister_buffers(&uring->process->ring);
		io_uring_queue_exit(&uring->process->ring);
	}
	munmap(uring->process, sizeof(*uring->process));
	free(uring);
}

const struct omh_registrar *omh_uring_registrar(struct omh_uring *uring)
{
	return uring ? &uring->registrar : NULL;
}
