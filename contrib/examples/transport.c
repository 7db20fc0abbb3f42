/*
 * A transport with a registration cache. It sends twice from one address, and the pages behind that
 * address are replaced in between. io_uring pins pages as a network adapter does, so a cache that
 * missed the munmap would print "old pages" twice.
 *
 *	cc transport.c $(pkg-config --cflags --libs opal_memhooks_uring) && ./a.out
 */
#include <opal_memhooks_uring.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define BUFFER_SIZE 4096

static struct omh_uring *uring;
static struct omh_cache *cache;

static int send_to(int fd, const void *buffer, size_t length)
{
	struct omh_ref *ref;
	int error = omh_cache_get(cache, buffer, length, 0, &ref);

	if (error)
		return error;
	error = omh_uring_write(uring, omh_ref_key(ref), fd, buffer, length, -1);
	omh_cache_put(cache, ref); /* only once the transfer has completed */
	return error;
}

static int send_text(const char *text)
{
	char *buffer =
		mmap(NULL, BUFFER_SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	int error;

	if (buffer == MAP_FAILED)
		return omh_set_error(-1, "there is no memory for a buffer");
	snprintf(buffer, BUFFER_SIZE, "%s\n", text);
	error = send_to(STDOUT_FILENO, buffer, strlen(buffer));
	munmap(buffer, BUFFER_SIZE); /* the cache hears of this by itself */
	return error;
}

int main(void)
{
	struct omh_cache_attr attr = { .size = sizeof(attr) };

	if (omh_uring_open(&uring)) {
		fprintf(stderr, "%s\n", omh_last_error());
		return 77; /* io_uring is denied here */
	}
	attr.registrar = omh_uring_registrar(uring);
	if (omh_init() || omh_cache_create(&attr, &cache) || send_text("old pages") ||
	    send_text("new pages") || omh_cache_destroy(cache) || omh_finalize()) {
		fprintf(stderr, "%s\n", omh_last_error());
		return 1;
	}
	omh_uring_close(uring);
	return 0;
}
