/* With no setting: the level that a process has, and what is cached of files and shared memory. */
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/shm.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/high_fd.h"
#include "pinned_cache.h"
#include "private.h"

enum {
	RIGHTS = PROT_READ | PROT_WRITE,
	FILE_PAGES = 4
};

static size_t page;
static struct omh_watcher *watcher;

static struct omh_totals totals(void)
{
	struct omh_totals now = { .size = sizeof(now) };

	ck_assert_int_eq(omh_read_totals(&now), 0);
	return now;
}

static void set_up(void)
{
	ck_assert_int_eq(omh_init(), 0);
	open_cache(true);
	ck_assert_int_eq(omh_watcher_create(&watcher), 0);
}

static void tear_down(void)
{
	ck_assert_int_eq(omh_watcher_destroy(watcher), 0);
	close_cache();
	ck_assert_int_eq(omh_finalize(), 0);
}

/* For memory that io_uring does not pin on every kernel. */
static void use_mock_registrar(void)
{
	close_cache();
	open_cache(false);
}

static struct omh_watch *watch_of(const void *start, size_t length)
{
	struct omh_watch *watch;

	ck_assert_msg(!omh_watch_add(watcher, start, length, NULL, &watch), "%s", omh_last_error());
	return watch;
}

static size_t count_threads(void)
{
	struct stat tasks;

	ck_assert_int_eq(stat("/proc/self/task", &tasks), 0);
	return tasks.st_nlink - 2;
}

static void remember(char *start, size_t length)
{
	memset(start, 1, length);
	use(start, length);
	ck_assert(is_cached(start, length));
}

static char *_Atomic awaited;
static _Atomic unsigned heard, heard_of_all;

static void hear(void *addr, size_t length, unsigned flags, void *arg)
{
	(void)arg;
	if (length == SIZE_MAX)
		heard_of_all |= flags;
	else if ((uintptr_t)awaited - (uintptr_t)addr < length)
		heard |= flags;
}

START_TEST(generated_code_lowers_the_level_before_it_can_run)
{
	char *start = map_pages(1);
	struct omh_watch *watch = watch_of(start, page);

	remember(start, page);
	ck_assert_int_eq(omh_release_subscribe(hear, NULL), 0);
	ck_assert_str_eq(totals().level_name, "clear");
	ck_assert_ptr_null(fixture_generate_code());
	ck_assert_uint_eq(count_threads(), 1);
	ck_assert(!is_cached(start, page) && omh_watch_check(watch) == -ESTALE);
	ck_assert(heard_of_all & OMH_EVENT_SUPPORT_LOST && !(omh_support() & OMH_SUPPORT_BEFORE));

	remember(start, page);
	watch = watch_of(start, page);
	ck_assert(totals().level == OMH_LEVEL_GUARDED && is_active("uffd"));
	drop_unseen(start, page);
	ck_assert(omh_watch_check(watch) == -ESTALE && !is_cached(start, page));
	ck_assert_uint_eq(totals().stale_prevented, 0);
	use(start, page);
	use(start, page);
	ck_assert_uint_eq(totals().stale_prevented, 1);
}
END_TEST

START_TEST(a_subscriber_hears_of_memory_that_nobody_has_cached)
{
	char *older = map_pages(1);

	ck_assert_ptr_null(fixture_generate_code());
	ck_assert_int_eq(omh_release_subscribe(hear, NULL), 0);
	awaited = _i == 0   ? older
		  : _i == 1 ? map_pages(1)
			    : mmap(NULL, page, RIGHTS, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	heard = 0;
	unmap_unseen(awaited, page);
	for (int ms = 0; ms < 10000 && !(heard & OMH_EVENT_LATE); ms++)
		usleep(1000);
	ck_assert(heard & OMH_EVENT_LATE);
}
END_TEST

static int file;

static char *map_file(int flags)
{
	char *start;

	file = memfd_create("levels", 0);
	ck_assert_int_eq(ftruncate(file, (off_t)(FILE_PAGES * page)), 0);
	start = mmap(NULL, FILE_PAGES * page, RIGHTS, flags, file, 0);
	ck_assert_ptr_ne(start, MAP_FAILED);
	return start;
}

/* No call of this process tells of it, and the page is back before anybody looks. */
static void replace_page(char *start, size_t index)
{
	ck_assert_int_eq(fallocate(file, 3 /* a hole */, (off_t)(index * page), (off_t)page), 0);
	start[index * page] = 2;
}

START_TEST(shared_pages_hit_only_while_they_are_the_files)
{
	char *start = map_file(MAP_SHARED);
	const size_t length = FILE_PAGES * page;
	struct omh_watch *watch = watch_of(start, length);
	struct omh_ref *ref;

	remember(start, length);
	remember(start, length);
	ck_assert_int_eq(omh_cache_get(cache, start, length, 0, &ref), 0);
	replace_page(start, 2);
	/* That would fill a mapping that can be read. */
	if (!mlockall(MCL_CURRENT))
		munlockall();
	ck_assert(is_cached(start, 2 * page) && !omh_watch_check_part(watch, start + 3 * page, 1));
	if (_i)
		ck_assert_int_eq(omh_ref_check(ref), -ESTALE);
	omh_cache_put(cache, ref);
	use(start + 2 * page + 1, 1);
	ck_assert_int_eq(omh_watch_check(watch), -ESTALE);
	ck_assert_uint_eq(totals().stale_prevented, 1);
}
END_TEST

static bool note_if_ours(const struct omh_mapping *mapping, void *count)
{
	*(unsigned *)count += strstr(mapping->name, "memfd:levels") != NULL;
	return true;
}

/* A mapping that stayed would keep the file open, and so its lock held. */
START_TEST(no_second_mapping_outlasts_its_region)
{
	char *start = map_file(MAP_SHARED);
	struct omh_watch *watch = watch_of(start, page);
	unsigned count = 0;

	remember(start, page);
	if (_i) {
		omh_watch_remove(watcher, watch);
		omh_cache_flush(cache);
	} else {
		ck_assert_int_eq(munmap(start, FILE_PAGES * page), 0);
	}
	ck_assert(omh_maps_walk(0, note_if_ours, &count));
	ck_assert_uint_eq(count, _i);
}
END_TEST

START_TEST(a_host_that_takes_the_descriptor_of_pagemap_gets_no_stale_hit)
{
	char *start = map_file(MAP_SHARED);
	const int ones = open("/dev/urandom", O_RDONLY);

	remember(start, page);
	for (int fd = OMH_HIGH_FD; fd < OMH_HIGH_FD + 10; fd++)
		ck_assert_int_eq(dup2(ones, fd), fd);
	for (int i = 0; i < 20; i++) {
		replace_page(start, 0);
		use(start, page);
	}
	ck_assert(is_cached(start, page));
}
END_TEST

/* Before Linux 6.11 the library follows such mappings itself, from its first miss on. */
START_TEST(a_mapped_file_is_registered_for_each_use)
{
	struct omh_cache_stats stats = { .size = sizeof(stats) };
	char *place = map_pages(FILE_PAGES), *start = _i == 0 ? map_file(MAP_PRIVATE) : NULL;
	struct omh_watch *watch;

	use_mock_registrar();
	remember(place, page);
	use(map_pages(1), page);
	if (_i == 1 || _i == 2)
		start = map_file(MAP_PRIVATE);
	if (_i == 2)
		start = mremap(start, page, page, MREMAP_MAYMOVE | MREMAP_FIXED, place);
	if (_i == 3) {
		const int id = shmget(IPC_PRIVATE, page, 0600);

		start = shmat(id, place, SHM_REMAP);
		shmctl(id, IPC_RMID, NULL);
	}
	use(start, page);
	ck_assert(!is_cached(start, page));
	ck_assert_int_eq(omh_watch_add(watcher, start, page, NULL, &watch), -ENOTSUP);
	ck_assert(!omh_cache_read_stats(cache, &stats) && stats.unproven == 1);
	ck_assert(totals().unproven_uses == 2 && strstr(totals().unproven_reason, "mapped file"));
}
END_TEST

START_TEST(the_programs_own_data_is_cached)
{
	static char data[1 << 16] = { 1 };

	use_mock_registrar();
	remember(data, sizeof(data));
}
END_TEST

START_TEST(a_heap_on_hugetlbfs_is_cached)
{
	const size_t huge = 2 << 20;
	const char *folder = getenv("HUGETLBFS");
	const int fd = folder ? open(folder, O_TMPFILE | O_RDWR, 0600) : -1;
	char *start;

	/* A mapping that is older than the first miss would be sampled, which needs a reserved
	 * page. */
	use_mock_registrar();
	use(map_pages(1), page);
	start = mmap(NULL, huge, RIGHTS,
		     MAP_PRIVATE | MAP_NORESERVE | (fd < 0 ? MAP_ANONYMOUS | MAP_HUGETLB : 0), fd,
		     0);
	if (start == MAP_FAILED) {
		fputs("SKIP: this kernel has no huge pages of 2 MiB\n", stderr);
		return;
	}
	use(start, huge);
	ck_assert(is_cached(start, huge));
}
END_TEST

static void finalize_at_exit(void)
{
	_exit(omh_cache_destroy(cache) || omh_finalize() ? 1 : 42);
}

static void *linger(void *unused)
{
	usleep(400000);
	atexit(finalize_at_exit);
	return unused;
}

static int reg(void *context, void *addr, size_t length, unsigned access, void **key)
{
	(void)context, (void)length, (void)access;
	*key = addr;
	return 0;
}

static void dereg(void *context, void *key)
{
	(void)context, (void)key;
}

/* With the guard's threads, the cache's own, or all three. */
static void outlive_main(unsigned which)
{
	const struct omh_registrar registrar = { .size = sizeof(registrar),
						 .reg = reg,
						 .dereg = dereg,
						 .flags = OMH_REGISTRAR_DEREG_ANYWHERE };
	const struct omh_cache_attr attr = { .size = sizeof(attr),
					     .registrar = &registrar,
					     .flags = which & 2 ? OMH_CACHE_BACKGROUND : 0 };
	pthread_t thread;

	setenv("OMH_STRICT", which & 1 ? "1" : "0", 1);
	if (omh_init() || omh_cache_create(&attr, &cache) ||
	    pthread_create(&thread, NULL, linger, NULL))
		_exit(2);
	pthread_exit(NULL);
}

START_TEST(the_process_ends_with_its_own_last_thread)
{
	pid_t children[3];
	int ms = 0;

	for (unsigned i = 0; i < 3; i++)
		if ((children[i] = fork()) == 0)
			outlive_main(i + 1);
	for (unsigned i = 0; i < 3; i++) {
		int status = 0;

		for (; !waitpid(children[i], &status, WNOHANG); usleep(1000))
			if (++ms > 10000)
				kill(children[i], SIGKILL);
		children[i] = status;
	}
	for (unsigned i = 0; i < 3; i++)
		ck_assert_int_eq(children[i], 42 << 8);
}
END_TEST

int main(void)
{
	Suite *suite = suite_create("levels");
	TCase *memory = tcase_create("memory"), *fall = tcase_create("fall"),
	      *exits = tcase_create("exits");

	page = fixture_page();
	if (route_start().level != OMH_LEVEL_CLEAR) {
		puts("SKIP: a process is never clear here");
		return 77;
	}
	tcase_set_timeout(memory, 60);
	tcase_add_checked_fixture(memory, set_up, tear_down);
	tcase_add_loop_test(memory, shared_pages_hit_only_while_they_are_the_files, 0, 2);
	tcase_add_loop_test(memory, no_second_mapping_outlasts_its_region, 0, 2);
	tcase_add_test(memory, a_host_that_takes_the_descriptor_of_pagemap_gets_no_stale_hit);
	tcase_add_loop_test(memory, a_mapped_file_is_registered_for_each_use, 0, 4);
	tcase_add_test(memory, the_programs_own_data_is_cached);
	tcase_add_test(memory, a_heap_on_hugetlbfs_is_cached);
	suite_add_tcase(suite, memory);

	tcase_set_timeout(exits, 60);
	tcase_add_test(exits, the_process_ends_with_its_own_last_thread);
	suite_add_tcase(suite, exits);

	tcase_set_timeout(fall, 60);
	tcase_add_checked_fixture(fall, set_up, tear_down);
	tcase_add_test(fall, generated_code_lowers_the_level_before_it_can_run);
	tcase_add_loop_test(fall, a_subscriber_hears_of_memory_that_nobody_has_cached, 0, 3);
	if (route_start().can_guard)
		suite_add_tcase(suite, fall);
	else
		puts("SKIP: the fall to a guarded level, since the kernel cannot guard here");
	return run_suite(suite);
}
