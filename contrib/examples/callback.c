/*
 * A free-callback. It notes that the pages of one buffer are about to go back to the system.
 *
 *	cc callback.c $(pkg-config --cflags --libs opal_memhooks) && ./a.out
 */
#include <opal_memhooks.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>

struct buffer {
	uintptr_t start, end;
	atomic_bool released;
};

/* This may run in any thread, inside free or in a signal handler. So it must not allocate, lock or
 * print: it only leaves a mark, which the program acts on later. */
static void on_release(void *addr, size_t length, unsigned flags, void *arg)
{
	struct buffer *buffer = arg;
	const uintptr_t start = (uintptr_t)addr;

	if (flags & OMH_EVENT_MALLOC)
		return; /* a freed block whose pages stay */
	if (start < buffer->end && (start >= buffer->start || buffer->start - start < length))
		buffer->released = true;
}

int main(void)
{
	const size_t size = (size_t)64 << 20; /* so large that free gives it back at once */
	static struct buffer buffer;
	void *memory;

	if (omh_init()) {
		fprintf(stderr, "%s\n", omh_last_error());
		return 1;
	}
	if (!(omh_support() & OMH_SUPPORT_RELEASE) || !(memory = malloc(size)))
		return 77; /* releases cannot be seen here, or memory is short */
	buffer.start = (uintptr_t)memory;
	buffer.end = buffer.start + size;
	omh_release_subscribe(on_release, &buffer);
	free(memory);
	puts(buffer.released ? "the buffer was released" : "the buffer is still mapped");
	return omh_release_unsubscribe(on_release, &buffer) || omh_finalize();
}
