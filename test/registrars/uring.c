/* The io_uring registrar, on the kernel at hand. Check runs each test in a child of its own. */
#include <fcntl.h>
#include <liburing.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "components/registrar/refusal.h"
#include "limit.h"
#include "opal_memhooks_uring.h"
#include "suite.h"

enum {
	LENGTH = 256 << 10,
	SLOTS = 16384,
};

static struct omh_uring *uring;
static const struct omh_registrar *registrar;

static void open_uring(void)
{
	ck_ok(omh_uring_open(&uring));
	registrar = omh_uring_registrar(uring);
}

static void close_uring(void)
{
	omh_uring_close(uring);
}

static int try_pin(void *addr, size_t length, void **key)
{
	return registrar->reg(registrar->context, addr, length, 0, key);
}

static void *pin(void *addr, size_t length)
{
	void *key;

	ck_ok(try_pin(addr, length, &key));
	return key;
}

static void unpin(void *key)
{
	registrar->dereg(registrar->context, key);
}

/* The byte that fills the pinned pages, or -1. */
static int pinned_byte(void *key, const char *addr, size_t length)
{
	char *copy = calloc(1, length);
	bool uniform = copy && !omh_uring_peek(uring, key, addr, length, copy) &&
		       !memcmp(copy, copy + 1, length - 1);
	int byte = uniform ? copy[0] : -1;

	free(copy);
	return byte;
}

START_TEST(a_key_keeps_the_pages_that_it_pinned)
{
	char *pages = map_filled(LENGTH, 1);
	void *old = pin(pages, LENGTH);

	ck_assert(!madvise(pages, LENGTH, MADV_DONTNEED));
	memset(pages, 2, LENGTH);
	ck_assert_int_eq(pinned_byte(old, pages + 3, LENGTH - 5), 1);
	ck_assert_int_eq(pinned_byte(pin(pages, LENGTH), pages, LENGTH), 2);
	unpin(old);
	ck_assert_int_eq(pinned_byte(old, pages, LENGTH), -1);
}
END_TEST

START_TEST(files_are_written_and_read_at_an_offset)
{
	char *pages = map_filled(LENGTH, 0), text[8] = "";
	void *key = pin(pages, LENGTH);
	int fd = memfd_create("test", 0);

	memcpy(pages, "abcdef", 7);
	ck_ok(omh_uring_write(uring, key, fd, pages, 4, -1));
	ck_ok(omh_uring_write(uring, key, fd, pages + 4, 2, -1));
	ck_ok(omh_uring_write(uring, key, fd, pages, 1, 2));
	ck_assert_int_eq(pread(fd, text, 7, 0), 6);
	ck_assert_str_eq(text, "abadef");
	ck_ok(omh_uring_read(uring, key, fd, pages + 100, 3, 3));
	ck_assert_str_eq(pages + 100, "def");
	ck_refused(omh_uring_read(uring, key, fd, pages, 7, 0), -EPIPE, "ended");
}
END_TEST

struct reader {
	int fd, error;
	char *pages;
	void *key;
};

static void *read_all(void *argument)
{
	struct reader *reader = argument;

	reader->error = omh_uring_read(uring, reader->key, reader->fd, reader->pages, LENGTH, -1);
	return NULL;
}

START_TEST(a_waiting_read_does_not_hold_up_its_writer)
{
	char *source = map_filled(LENGTH, 0);
	struct reader reader = { .pages = map_filled(LENGTH, 0) };
	pthread_t thread;
	int ends[2];

	for (size_t i = 0; i < LENGTH; i++)
		source[i] = (char)(i % 251);
	ck_assert(!pipe2(ends, _i ? O_NONBLOCK : 0));
	reader.fd = ends[0];
	reader.key = pin(reader.pages, LENGTH);
	ck_assert(!pthread_create(&thread, NULL, read_all, &reader));
	usleep(50000);
	ck_ok(omh_uring_write(uring, pin(source, LENGTH), ends[1], source, LENGTH, -1));
	pthread_join(thread, NULL);
	ck_assert_int_eq(reader.error, 0);
	ck_assert(!memcmp(source, reader.pages, LENGTH));
}
END_TEST

/* Returns how often it saw bytes that were not its own. */
static void *pin_and_peek(void *byte)
{
	char *page = map_filled(4096, (int)(intptr_t)byte);
	uintptr_t wrong = 0;

	for (int i = 0; i < 200; i++) {
		void *key = NULL;

		wrong +=
			try_pin(page, 4096, &key) || pinned_byte(key, page, 4096) != (intptr_t)byte;
		unpin(key);
	}
	return (void *)wrong;
}

START_TEST(threads_share_one_ring)
{
	pthread_t threads[4];
	void *wrong;

	for (intptr_t i = 0; i < 4; i++)
		ck_assert(!pthread_create(&threads[i], NULL, pin_and_peek, (void *)(i + 1)));
	for (int i = 0; i < 4; i++) {
		pthread_join(threads[i], &wrong);
		ck_assert_ptr_null(wrong);
	}
}
END_TEST

START_TEST(a_child_never_touches_its_parents_registrations)
{
	char *pages = map_filled(LENGTH, 1);
	void *key = pin(pages, LENGTH), *own;
	int status;
	pid_t child = fork();

	if (!child) {
		memset(pages, 2, LENGTH);
		unpin(key);
		bool ok = !try_pin(pages, LENGTH, &own) && pinned_byte(key, pages, LENGTH) == -1;

		unpin(key);
		ok = ok && pinned_byte(own, pages, LENGTH) == 2;
		omh_uring_close(uring);
		_exit(!ok);
	}
	ck_assert_int_eq(waitpid(child, &status, 0), child);
	ck_assert_int_eq(status, 0);
	memset(pages, 3, LENGTH);
	ck_assert_int_eq(pinned_byte(key, pages, LENGTH), 3);
}
END_TEST

START_TEST(bad_input_is_refused_with_its_cause)
{
	char *pages = map_filled(LENGTH, 1);
	void *key = pin(pages, LENGTH), *none;

	ck_refused(omh_uring_open(NULL), -EINVAL, "handle");
	ck_refused(omh_uring_write(uring, NULL, 1, pages, 1, -1), -EINVAL, "key");
	ck_refused(omh_uring_write(NULL, key, 1, pages, 1, -1), -EINVAL, "key");
	ck_refused(omh_uring_write(uring, key, 1, pages, 1, -2), -EINVAL, "offset");
	ck_refused(omh_uring_write(uring, key, -1, pages, 1, -1), -EBADF, "descriptor -1");
	ck_refused(omh_uring_peek(uring, key, pages + LENGTH - 1, 2, pages), -EFAULT, "cover");
	ck_refused(try_pin(pages, registrar->max_length + 4096, &none), -EFBIG,
		   "GiB (send it in parts)");
	ck_assert(!mprotect(pages, LENGTH, PROT_READ));
	ck_refused(try_pin(pages, LENGTH, &none), -EFAULT, "read-only");
	ck_assert_int_eq(pinned_byte(key, pages, LENGTH), 1);
}
END_TEST

START_TEST(a_full_table_asks_for_eviction)
{
	char *page = map_filled(4096, 1);
	void *key = NULL, *none;

	for (int i = 0; i < SLOTS; i++)
		key = pin(page, 4096);
	ck_refused(try_pin(page, 4096, &none), -ENOSPC, "16384");
	unpin(key);
	ck_assert_int_eq(pinned_byte(pin(page, 4096), page, 4096), 1);
}
END_TEST

/* Before Linux 6.4 this needs the registrar to hurry the kernel's unpinning. */
START_TEST(at_the_locked_memory_limit_a_cache_evicts)
{
	struct omh_ref *ref;

	close_uring();
	limit_locked_memory(4 << 20);
	open_uring();
	struct omh_cache *cache = cache_over(registrar);

	for (int i = 1; i <= 64; i++) {
		char *pages = map_filled(LENGTH + 4096, i);

		ck_ok(omh_cache_get(cache, pages, LENGTH, 0, &ref));
		ck_assert_int_eq(pinned_byte(omh_ref_key(ref), pages, LENGTH), i);
		omh_cache_put(cache, ref);
	}
	ck_refused(omh_cache_get(cache, map_filled(5 << 20, 1), 5 << 20, 0, &ref), -ENOMEM,
		   "limit is 4096 KiB (raise it with ulimit -l)");
	ck_ok(omh_cache_destroy(cache));
}
END_TEST

/* One small file, mapped many times over, makes a large buffer of few pages. */
START_TEST(a_buffer_over_1_gib_is_taken_exactly_where_the_kernel_takes_it)
{
	const size_t piece = 2 << 20, length = ((size_t)1 << 30) + piece;
	char *pages = mmap(NULL, length, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	const int file = memfd_create("test", 0), sink = open("/dev/null", O_WRONLY);
	struct io_uring ring;
	void *key;

	ck_assert(pages != MAP_FAILED && !ftruncate(file, (off_t)piece));
	for (size_t at = 0; at < length; at += piece)
		ck_assert(mmap(pages + at, piece, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED,
			       file, 0) != MAP_FAILED);
	memset(pages, 7, piece);
	if (registrar->max_length < length) {
		ck_refused(try_pin(pages, length, &key), -EFBIG, "limit is 1 GiB");
		ck_assert(!io_uring_queue_init(1, &ring, 0));
		ck_assert_int_eq(
			io_uring_register_buffers(&ring, &(struct iovec){ pages, length }, 1),
			-EFAULT);
		return;
	}
	key = pin(pages, length);
	ck_assert_int_eq(pinned_byte(key, pages + length - LENGTH, LENGTH), 7);
	ck_ok(omh_uring_write(uring, key, sink, pages, length, -1));
}
END_TEST

static bool can_lock(size_t length)
{
	void *pages = mmap(NULL, length, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	bool can = !mlock2(pages, length, MLOCK_ONFAULT);

	munmap(pages, length);
	return can;
}

int main(void)
{
	if (omh_uring_open(&uring)) {
		printf("SKIP: %s\n", omh_last_error());
		return 77;
	}
	omh_uring_close(uring);
	if (locked_memory_limit() < 4 << 20) {
		puts("SKIP: the locked-memory limit is under 4 MiB");
		return 77;
	}
	TCase *tests = tcase_create("uring");

	tcase_add_checked_fixture(tests, open_uring, close_uring);
	tcase_add_test(tests, a_key_keeps_the_pages_that_it_pinned);
	tcase_add_test(tests, files_are_written_and_read_at_an_offset);
	tcase_add_loop_test(tests, a_waiting_read_does_not_hold_up_its_writer, 0, 2);
	tcase_add_test(tests, threads_share_one_ring);
	tcase_add_test(tests, a_child_never_touches_its_parents_registrations);
	tcase_add_test(tests, bad_input_is_refused_with_its_cause);
	tcase_add_test(tests, at_the_locked_memory_limit_a_cache_evicts);
	if (can_lock((size_t)2 << 30))
		tcase_add_test(tests,
			       a_buffer_over_1_gib_is_taken_exactly_where_the_kernel_takes_it);
	else
		puts("SKIP: a buffer over 1 GiB: it needs that much locked memory");
	/* Every slot is charged for its page, even if it is the same page. */
	if (can_lock((size_t)SLOTS * 4096))
		tcase_add_test(tests, a_full_table_asks_for_eviction);
	else
		puts("SKIP: a_full_table_asks_for_eviction: it needs 64 MiB of locked memory");
	return run_tests("uring", tests);
}
