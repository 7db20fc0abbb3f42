/* A host cache beside GPU memory, in a program that opens no device. */
#include <fcntl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "opal_memhooks_null.h"
#include "suite.h"
#include "test/deny.h"

#define PAGE ((size_t)getpagesize())

static struct omh_cache *cache;

/* With is_old, as before Linux 6.11. */
static void start(bool is_old)
{
	ck_assert(!is_old || deny_call((struct denial){ .number = SYS_ioctl, .error = ENOTTY }));
	cache = cache_over(omh_null_registrar());
}

static char *reserve(void *where, size_t length)
{
	return mmap(where, length, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
}

/* Another mmap follows, so that a miss on this one has to ask the kernel. */
static char *map_older(size_t length)
{
	char *pages = map_filled(length, 1);

	map_filled(PAGE, 1);
	return pages;
}

static int lowest_free_descriptor(void)
{
	const int fd = dup(STDERR_FILENO);

	close(fd);
	return fd;
}

START_TEST(unreadable_memory_is_served_but_not_kept)
{
	struct omh_watcher *watcher;
	struct omh_watch *watch;
	struct omh_ref *ref;

	start(_i);
	char *pages = reserve(NULL, 12 * PAGE);

	ck_assert(!keeps(cache, pages, PAGE) && !keeps(cache, pages, 12 * PAGE));
	ck_ok(omh_watcher_create(&watcher));
	ck_refused(omh_watch_add(watcher, pages, PAGE, NULL, &watch), -ENODEV, "host memory");
	ck_assert(!mprotect(pages + 4 * PAGE, 4 * PAGE, PROT_READ));
	ck_assert(!keeps(cache, pages + 3 * PAGE, 2 * PAGE));
	ck_assert(!keeps(cache, pages + 7 * PAGE, 2 * PAGE));
	ck_assert(keeps(cache, pages + 4 * PAGE, 4 * PAGE));
	ck_assert(!munmap(pages + 5 * PAGE, PAGE));
	ck_refused(omh_cache_get(cache, pages + 4 * PAGE, 4 * PAGE, 0, &ref), -EFAULT,
		   "not mapped");
	ck_refused(omh_cache_get(cache, pages, 12 * PAGE, 0, &ref), -EFAULT, "not mapped");
}

START_TEST(a_reservation_in_the_place_of_host_memory_is_not_kept)
{
	start(_i);
	char *pages = map_older(8 * PAGE);

	ck_assert(keeps(cache, pages, PAGE) && !munmap(pages + 4 * PAGE, 4 * PAGE));
	ck_assert(reserve(pages + 4 * PAGE, 4 * PAGE) == pages + 4 * PAGE);
	ck_assert(!keeps(cache, pages + 4 * PAGE, PAGE));
}

/* The release has told the caches already, and takes the pages after the miss. */
START_TEST(what_is_learnt_during_a_release_is_not_trusted)
{
	start(false);
	char *pages = map_older(8 * PAGE);

	omh_release_begin(pages + 4 * PAGE, 4 * PAGE);
	use(cache, pages, PAGE);
	omh_syscall(SYS_mprotect, (uintptr_t)pages + 4 * PAGE, 4 * PAGE, PROT_NONE, 0, 0, 0);
	omh_release_end(pages + 4 * PAGE, 4 * PAGE);
	ck_assert(!keeps(cache, pages + 4 * PAGE, PAGE));
}

START_TEST(the_program_may_take_our_descriptor)
{
	const int fd = lowest_free_descriptor();

	start(false);
	ck_assert(keeps(cache, map_older(PAGE), PAGE));
	ck_assert_int_eq(dup2(STDERR_FILENO, fd), fd);
	ck_assert(!keeps(cache, reserve(NULL, PAGE), PAGE) && !keeps(cache, reserve(NULL, 1), 1));
	const int ours = fd + 1;

	ck_ok(omh_cache_destroy(cache));
	ck_ok(omh_finalize());
	ck_assert(fcntl(fd, F_GETFD) >= 0 && fcntl(ours, F_GETFD) < 0);
}

START_TEST(a_child_does_not_ask_about_its_parent)
{
	int status;

	start(false);
	char *pages = map_older(2 * PAGE);

	ck_assert(keeps(cache, pages, PAGE));
	if (!fork())
		_exit(mprotect(pages, 2 * PAGE, PROT_NONE) || keeps(cache, pages, PAGE));
	ck_assert(wait(&status) > 0 && status == 0);
}

START_TEST(a_loaded_runtime_is_not_initialised)
{
	const struct omh_device *device;

	load(_i);
	start(false);
	ck_assert(keeps(cache, map_older(PAGE), PAGE));
	ck_ok(omh_device_of(&cache, &device));
	ck_assert(!device && !vram.inits);
}

/* The processor can read this memory, so only the runtime can tell. */
START_TEST(a_runtime_that_is_loaded_later_is_asked)
{
	start(false);
	ck_assert(keeps(cache, map_older(PAGE), PAGE));
	load(_i);
	initialise(_i);
	struct vram_block *neighbour = vram_allocate(VRAM_MANAGED, 512, 1, NULL);
	const char *small = vram_allocate(VRAM_MANAGED, 512, 1, NULL)->addr;
	const char *large = vram_allocate(VRAM_MANAGED, OMH_PIECE, 1, NULL)->addr;

	vram_free(neighbour);
	ck_assert(!keeps(cache, small, 512) && !keeps(cache, large, OMH_PIECE));
	ck_assert(!keeps(cache, large - PAGE, 2 * PAGE));
	ck_assert(keeps(cache, map_older(PAGE), PAGE));
}

START_TEST(addresses_that_are_only_a_gpus_are_served_with_no_hooks)
{
	struct omh_ref *ref;

	setenv("OMH_MEMORY", "off", 1);
	start(false);
	load(ZE);
	initialise(ZE);
	const char *addr = vram_allocate(VRAM_PLAIN, OMH_PIECE, 0, NULL)->addr;

	use(cache, addr, OMH_PIECE);
	ck_refused(omh_cache_get(cache, addr + OMH_PIECE, 1, 0, &ref), -EFAULT, "not mapped");
}

int main(void)
{
	TCase *tests = tcase_create("host");

	tcase_add_loop_test(tests, unreadable_memory_is_served_but_not_kept, 0, 2);
	tcase_add_loop_test(tests, a_reservation_in_the_place_of_host_memory_is_not_kept, 0, 2);
	tcase_add_test(tests, what_is_learnt_during_a_release_is_not_trusted);
	tcase_add_test(tests, the_program_may_take_our_descriptor);
	tcase_add_test(tests, a_child_does_not_ask_about_its_parent);
	tcase_add_loop_test(tests, a_loaded_runtime_is_not_initialised, 0, OMH_VENDORS);
	tcase_add_loop_test(tests, a_runtime_that_is_loaded_later_is_asked, 0, OMH_VENDORS);
	tcase_add_test(tests, addresses_that_are_only_a_gpus_are_served_with_no_hooks);
	return run_tests("a host cache beside a GPU", tests);
}
