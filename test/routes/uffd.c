/* The uffd component: it closes its windows, and is a good guest. */
#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <linux/userfaultfd.h>
#include <signal.h>
#include <stdatomic.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/personality.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "pinned_cache.h"

enum {
	RIGHTS = PROT_READ | PROT_WRITE,
	ANONYMOUS = MAP_PRIVATE | MAP_ANONYMOUS
};

static size_t page;

static void set_up(void)
{
	page = fixture_page();
	open_cache(true);
	ck_assert(is_active("uffd"));
}

static char *cached_pages(size_t count)
{
	char *start = map_pages(count);

	memset(start, 1, count * page);
	use(start, count * page);
	ck_assert(is_cached(start, count * page));
	return start;
}

static int find_descriptor(void)
{
	for (int fd = 0; fd < 1024; fd++) {
		char path[32], target[64] = "";

		snprintf(path, sizeof(path), "/proc/self/fd/%d", fd);
		if (readlink(path, target, sizeof(target) - 1) > 0 && strstr(target, "userfaultfd"))
			return fd;
	}
	return -1;
}

/* How many lines of the file start with key and contain word. */
static unsigned count_lines(const char *path, const char *key, const char *word)
{
	FILE *file = fopen(path, "r");
	unsigned count = 0;
	char line[512];

	while (fgets(line, sizeof(line), file))
		count += !strncmp(line, key, strlen(key)) && strstr(line, word);
	fclose(file);
	return count;
}

static unsigned count_watched(void)
{
	return count_lines("/proc/self/smaps", "VmFlags:", " uw");
}

static void expect_success(pid_t child)
{
	int status;

	ck_assert_int_eq(waitpid(child, &status, 0), child);
	ck_assert_int_eq(status, 0);
}

/* Races are tried many times, but not for long where the machine is slow. */
static bool goes_on(int round)
{
	static time_t end;

	if (round == 0)
		end = time(NULL) + 3;
	return round < 5000 && time(NULL) < end;
}

static _Atomic bool stopping;
static sem_t unmap_now, unmapped;
static size_t unmapped_length;

static void *unmap_on_request(void *start)
{
	while (!sem_wait(&unmap_now) && !stopping) {
		unmap_unseen(start, unmapped_length);
		sem_post(&unmapped);
	}
	return NULL;
}

START_TEST(an_address_reused_while_its_event_is_unread_does_not_hit)
{
	char *start = map_pages(1 + _i);
	pthread_t thread;

	/* In the second run, a miss on its other page has the new mapping watched. */
	unmapped_length = (1 + _i) * page;
	use(start, page);
	sem_init(&unmap_now, 0, 0);
	sem_init(&unmapped, 0, 0);
	ck_assert_int_eq(pthread_create(&thread, NULL, unmap_on_request, start), 0);
	for (int i = 0; goes_on(i); i++) {
		sem_post(&unmap_now);
		while (mmap(start, unmapped_length, RIGHTS, ANONYMOUS | MAP_FIXED_NOREPLACE, -1,
			    0) != start)
			sched_yield();
		if (_i)
			use(start + page, page);
		if (is_cached(start, page))
			ck_abort_msg("a hit on a new mapping, in round %d", i);
		sem_wait(&unmapped);
		use(start, page);
	}
	stopping = true;
	sem_post(&unmap_now);
	pthread_join(thread, NULL);
}
END_TEST

START_TEST(a_release_that_has_returned_is_known)
{
	char *start = cached_pages(1);

	for (int i = 0; goes_on(i); i++) {
		drop_unseen(start, page);
		if (is_cached(start, page))
			ck_abort_msg("a hit on dropped pages, in round %d", i);
		ck_assert_ptr_eq(mmap(start, page, RIGHTS, ANONYMOUS | MAP_FIXED, -1, 0), start);
		use(start, page);
		if (!is_cached(start, page))
			ck_abort_msg("no hit on a new mapping, in round %d", i);
	}
}
END_TEST

/* Nothing says when its pages have gone, so any later miss might pin the old ones. */
START_TEST(unseen_advice_bars_its_pages_until_they_are_mapped_anew)
{
	char *start = cached_pages(3);

	drop_unseen(start + page, page);
	for (size_t i = 0; i < 3; i++) {
		use(start + i * page, page);
		ck_assert_int_eq(is_cached(start + i * page, page), i != 1);
	}
	ck_assert_int_eq(fixture_generated_call(SYS_mmap, (long)(start + page), (long)page, RIGHTS,
						ANONYMOUS | MAP_FIXED, -1, 0),
			 (long)(start + page));
	use(start + page, page);
	ck_assert(is_cached(start + page, page));
}
END_TEST

/* Our reader makes a voluntary switch for each event. */
static unsigned long count_reader_wakings(void)
{
	unsigned long count = 0;
	glob_t tasks;

	ck_assert_int_eq(glob("/proc/self/task/*/status", 0, NULL, &tasks), 0);
	for (size_t i = 0; i < tasks.gl_pathc; i++) {
		FILE *file = fopen(tasks.gl_pathv[i], "r");
		bool is_reader = false;
		char line[256];

		while (fgets(line, sizeof(line), file)) {
			is_reader |= !strcmp(line, "Name:\tomh-uffd\n");
			if (is_reader && !strncmp(line, "voluntary_ctxt_switches:", 24))
				count = strtoul(line + 24, NULL, 10);
		}
		fclose(file);
	}
	globfree(&tasks);
	ck_assert_uint_gt(count, 0);
	return count;
}

/* A debugger may have stopped it. */
START_TEST(a_release_that_a_hook_sees_does_not_wait_for_our_thread)
{
	const unsigned long before = count_reader_wakings();

	for (int i = 0; i < 50 && is_active("patcher"); i++) {
		char *start = cached_pages(5);

		ck_assert_int_eq(madvise(start + page, page, MADV_DONTNEED), 0);
		use(start, 5 * page);
		ck_assert(is_cached(start, 5 * page));
		ck_assert_int_eq(munmap(start + 4 * page, page), 0);
		ck_assert_ptr_eq(mremap(start, 4 * page, 3 * page, 0), start);
		ck_assert_ptr_eq(mmap(start, page, RIGHTS, ANONYMOUS | MAP_FIXED, -1, 0), start);
		ck_assert_ptr_ne(mremap(start + page, 2 * page, 9 * page, MREMAP_MAYMOVE),
				 MAP_FAILED);
	}
	ck_assert_uint_lt(count_reader_wakings() - before, 10);
}
END_TEST

/* Lifting it takes time in proportion to the block, which made realloc quadratic. */
START_TEST(a_block_that_grows_in_place_keeps_its_watch)
{
	char *start = map_pages(8);

	ck_assert_int_eq(munmap(start + page, 7 * page), 0);
	use(start, page);
	const unsigned watched = count_watched();

	ck_assert_ptr_eq(mremap(start, page, 4 * page, MREMAP_MAYMOVE), start);
	ck_assert_uint_eq(count_watched(), watched);
}
END_TEST

START_TEST(a_mapping_that_was_extended_and_written_is_still_one)
{
	char *start = map_pages(4), *more = start + 2 * page;

	if (!is_active("patcher")) {
		fputs("SKIP: only the patcher sees every extension\n", stderr);
		return;
	}
	ck_assert_int_eq(_i ? munmap(more, 2 * page) : mprotect(more, 2 * page, PROT_NONE), 0);
	*start = 1;
	use(start, page);
	ck_assert(_i ? mmap(more, 2 * page, RIGHTS, ANONYMOUS, -1, 0) == more
		     : !mprotect(more, 2 * page, RIGHTS));
	*more = 1;
	ck_assert_ptr_ne(mremap(start, 4 * page, 8 * page, MREMAP_MAYMOVE), MAP_FAILED);
}
END_TEST

static sem_t has_bounds, has_grown;

static void hold_at_watch(int number)
{
	(void)number;
	sem_post(&has_bounds);
	sem_wait(&has_grown); // NOLINT(bugprone-signal-handler): it interrupts only a system call
}

/* A filter stops this thread between its look at the mapping and its watch of that. */
static void *miss_slowly(void *start)
{
	struct sock_filter steps[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, args[1])),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, UFFDIO_REGISTER, 0, 1),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_TRAP),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
	};
	const struct sock_fprog filter = { sizeof(steps) / sizeof(*steps), steps };
	struct omh_ref *ref;

	if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) ||
	    prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter))
		stopping = true;
	else if (!omh_cache_get(cache, start, page, 0, &ref))
		omh_cache_put(cache, ref);
	sem_post(&has_bounds);
	return NULL;
}

/* A watch on the old bounds would split the block. The wait ends by itself, as it must here. */
START_TEST(a_block_waits_to_grow_while_its_mapping_is_about_to_be_watched)
{
	char *start = map_pages(3);
	struct rusage before, after;
	pthread_t thread;

	sem_init(&has_bounds, 0, 0);
	sem_init(&has_grown, 0, 0);
	signal(SIGSYS, hold_at_watch);
	ck_assert_int_eq(pthread_create(&thread, NULL, miss_slowly, start), 0);
	sem_wait(&has_bounds);
	getrusage(RUSAGE_THREAD, &before);
	ck_assert_ptr_eq(mremap(start + page, page, 2 * page, 0), MAP_FAILED);
	getrusage(RUSAGE_THREAD, &after);
	sem_post(&has_grown);
	pthread_join(thread, NULL);
	if (stopping || !is_active("patcher"))
		fputs("SKIP: the wait, which needs seccomp filters and the patcher\n", stderr);
	else
		ck_assert_int_gt(after.ru_nvcsw - before.ru_nvcsw, 10);
}
END_TEST

START_TEST(faults_and_system_calls_on_watched_memory_are_unchanged)
{
	char *start = map_pages(4), *untouched = start + page, *dropped = start + 3 * page;
	int ends[2];

	*dropped = 1;
	use(start, page);
	ck_assert_uint_ge(count_watched(), 2);
	ck_assert_int_eq(madvise(dropped, page, MADV_DONTNEED), 0);
	ck_assert_int_eq(*dropped, 0);
	ck_assert_int_eq(pipe(ends), 0);
	ck_assert_int_eq(write(ends[1], "ab", 2), 2);
	ck_assert_int_eq(read(ends[0], untouched + page - 1, 2), 2);
	ck_assert_mem_eq(untouched + page - 1, "ab", 2);
	ck_assert_int_eq(mprotect(start, page, PROT_READ), 0);
	ck_assert_int_eq(mprotect(start, page, RIGHTS), 0);
	*start = 2;
	use(start, page);
}
END_TEST

START_TEST(watching_splits_no_mapping)
{
	char *start = map_pages(64);

	use(start, page);
	unsigned watched = count_watched();

	for (size_t i = 2; i < 64; i += 2)
		use(start + i * page, page);
	ck_assert_uint_eq(count_watched(), watched);
	ck_assert_int_ne(fixture_generated_call(SYS_mremap, (long)start, (long)(64 * page),
						(long)(128 * page), MREMAP_MAYMOVE, 0, 0),
			 -1);
}
END_TEST

/* Misses until the page is, or is not, cached. */
static bool comes_to_be_cached(char *start, bool wanted, size_t tries)
{
	do {
		omh_cache_invalidate(cache, start, page);
		use(start, page);
	} while (is_cached(start, page) != wanted && --tries);
	return tries;
}

START_TEST(watching_stops_well_before_the_limit_on_mappings)
{
	FILE *file = fopen("/proc/sys/vm/max_map_count", "r");
	char text[32] = "";
	size_t limit = file && fgets(text, sizeof(text), file) ? strtoul(text, NULL, 10) : 0;

	if (file)
		fclose(file);
	if (!limit || limit > 100000) {
		fputs("SKIP: vm.max_map_count is unknown, or too large to reach quickly\n", stderr);
		return;
	}
	char *start = map_pages(limit / 2 + 2);

	close_cache();
	open_cache(false);
	for (size_t i = 1; i <= limit / 2; i += 2)
		mprotect(start + i * page, page, PROT_NONE);
	ck_assert(comes_to_be_cached(start, false, limit / 16));
	ck_assert_int_eq(munmap(start + page, limit / 2 * page), 0);
	ck_assert(comes_to_be_cached(start, true, limit / 16));
}
END_TEST

/* A mapping that grew after it was watched, as two that the kernel would have merged. */
static char *partly_watched(void)
{
	char *start = map_pages(4);

	ck_assert_int_eq(mprotect(start, 2 * page, PROT_NONE), 0);
	start[2 * page] = 7;
	use(start + 2 * page, page);
	ck_assert(!fixture_generated_call(SYS_mprotect, (long)start, (long)(2 * page), RIGHTS, 0, 0,
					  0));
	return start;
}

START_TEST(mremap_of_a_partly_watched_mapping_works)
{
	char *start = partly_watched(), *to = map_pages(4);

	if (!is_active("patcher")) {
		fputs("SKIP: only the patcher can lift a watch before mremap\n", stderr);
		return;
	}
	char *moved = _i ? mremap(start, 4 * page, 4 * page, MREMAP_MAYMOVE | MREMAP_FIXED, to)
			 : mremap(start, 4 * page, 8 * page, MREMAP_MAYMOVE);

	ck_assert_ptr_ne(moved, MAP_FAILED);
	ck_assert_int_eq(moved[2 * page], 7);
}
END_TEST

START_TEST(a_failed_mremap_leaves_nothing_cached_and_unwatched)
{
	char *start = cached_pages(2);

	ck_assert_ptr_eq(mremap(start, 2 * page, 4 * page, 0), MAP_FAILED);
	ck_assert_int_eq(errno, ENOMEM);
	drop_unseen(start, page);
	ck_assert(!is_cached(start, page));
}
END_TEST

START_TEST(a_range_with_any_shared_page_is_not_cached)
{
	char *start = map_pages(3);

	ck_assert_ptr_ne(mmap(start + _i * page, page, RIGHTS,
			      MAP_SHARED | MAP_ANONYMOUS | MAP_FIXED, -1, 0),
			 MAP_FAILED);
	/* Older kernels do not pin such a mixture. */
	close_cache();
	open_cache(false);
	use(start, 3 * page);
	ck_assert(!is_cached(start, 3 * page));
}
END_TEST

/* As when a neighbour is replaced between a miss's look at the mappings and its watch. */
START_TEST(a_file_that_was_watched_by_accident_is_not_trusted)
{
	const size_t length = 3 * page;
	char *start = map_pages(3);
	char *place = start + (_i % 3) * page;
	const int file = memfd_create("neighbour", 0);
	struct uffdio_register request = { .range = { (uintptr_t)start, length },
					   .mode = 2 /* write-protect */ };

	/* Older kernels do not pin such a mixture. */
	close_cache();
	open_cache(false);
	ck_assert_int_eq(ftruncate(file, (off_t)page), 0);
	ck_assert_ptr_eq(
		mmap(place, page, RIGHTS, MAP_FIXED | (_i < 3 ? MAP_SHARED : MAP_PRIVATE), file, 0),
		place);
	memset(start, 1, length);
	/* Before Linux 5.19 the kernel refuses, and the accident cannot happen. */
	ck_assert(!ioctl(find_descriptor(), UFFDIO_REGISTER, &request) || errno == EINVAL);
	use(place, page);
	ck_assert_int_eq(ftruncate(file, 0) || ftruncate(file, (off_t)page), 0);
	ck_assert(!is_cached(place, page));
	use(place, page);
	unmap_unseen(place, page);
	ck_assert_ptr_eq(mmap(place, page, RIGHTS, MAP_FIXED | MAP_PRIVATE, file, 0), place);
	use(start, length);
	ck_assert(!is_cached(place, page));
	close(file);
}
END_TEST

static void *use_without_pause(void *start)
{
	while (!stopping) {
		ck_assert_ptr_eq(mmap(start, page, RIGHTS, ANONYMOUS | MAP_FIXED, -1, 0), start);
		use(start, page);
	}
	return NULL;
}

START_TEST(a_file_mapped_beside_another_threads_miss_is_not_cached)
{
	char *start = map_pages(2), *place = start + page;
	const int file = memfd_create("neighbour", 0);
	pthread_t thread;

	ck_assert_int_eq(ftruncate(file, (off_t)page), 0);
	ck_assert_int_eq(pthread_create(&thread, NULL, use_without_pause, start), 0);
	for (int i = 0; goes_on(i); i++) {
		ck_assert_ptr_eq(mmap(place, page, RIGHTS, ANONYMOUS | MAP_FIXED, -1, 0), place);
		for (volatile int spin = i % 100 * 200; spin; spin--)
			continue;
		ck_assert_ptr_eq(mmap(place, page, RIGHTS, MAP_PRIVATE | MAP_FIXED, file, 0),
				 place);
		use(place, page);
		use(place, page);
		if (is_cached(place, page))
			ck_abort_msg("a file's page was cached, in round %d", i);
	}
	stopping = true;
	pthread_join(thread, NULL);
	close(file);
}
END_TEST

START_TEST(the_hosts_own_userfaultfd_keeps_its_memory)
{
	int fd = (int)syscall(SYS_userfaultfd, O_CLOEXEC | 1 /* user mode only */);
	char *start = map_pages(2);
	struct uffdio_register request = { { (uintptr_t)start, 2 * page },
					   2 /* write-protect */,
					   0 };

	ck_assert_int_eq(ioctl(fd, UFFDIO_API, &(struct uffdio_api){ .api = UFFD_API }), 0);
	ck_assert_int_eq(ioctl(fd, UFFDIO_REGISTER, &request), 0);
	use(start, page);
	ck_assert(!is_cached(start, page));
	ck_assert_ptr_eq(mremap(start, 2 * page, 4 * page, 0), MAP_FAILED);
	close_cache();
	ck_assert_uint_eq(count_watched(), 1);
	open_cache(false);
}
END_TEST

START_TEST(a_child_gets_a_guard_of_its_own_and_leaves_the_parent_alone)
{
	char *start = cached_pages(2);
	pid_t child = fork();

	if (child == 0) {
		bool clean = find_descriptor() < 0;

		use(start, page);
		clean &= is_cached(start, page);
		drop_unseen(start, page);
		_exit(!clean || is_cached(start, page));
	}
	expect_success(child);
	use(start, 2 * page);
	ck_assert(is_cached(start, 2 * page));
	drop_unseen(start, page);
	ck_assert(!is_cached(start, 2 * page));
}
END_TEST

START_TEST(finalize_leaves_no_thread_descriptor_or_watch)
{
	char *start = cached_pages(1);
	int ends[2];

	/* A child that no fork handler runs in keeps a copy of the descriptor. */
	ck_assert_int_eq(pipe(ends), 0);
	pid_t child = (pid_t)syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0);

	if (child == 0) {
		close(ends[1]);
		_exit(read(ends[0], start, 1) != 0);
	}
	close_cache();
	ck_assert_int_eq(find_descriptor(), -1);
	ck_assert_uint_eq(count_watched(), 0);
	unmap_unseen(start, page);
	/* A joined thread can linger in the count. */
	while (!count_lines("/proc/self/status", "Threads:\t1\n", ""))
		usleep(1000);
	close(ends[1]);
	expect_success(child);
	open_cache(false);
}
END_TEST

static void *churn(void *arg)
{
	for (char *start = arg; !stopping; *start = 1)
		drop_unseen(start, page);
	return NULL;
}

START_TEST(hits_and_finalize_end_while_others_release_without_pause)
{
	pthread_t threads[3];
	char *busy = map_pages(4);

	for (size_t i = 0; i < 3; i++)
		ck_assert_int_eq(pthread_create(&threads[i], NULL, churn, busy + i * page), 0);
	for (int i = 0; goes_on(i) && i < 20; i++) {
		use(busy + 3 * page, page);
		use(busy + 3 * page, page);
		close_cache();
		open_cache(false);
	}
	stopping = true;
	for (size_t i = 0; i < 3; i++)
		pthread_join(threads[i], NULL);
}
END_TEST

START_TEST(releases_elsewhere_in_the_mapping_cost_no_hit)
{
	pthread_t threads[3];
	char *busy = map_pages(8), *quiet = busy + 4 * page;

	/* The second buffer lies in two mappings. */
	ck_assert_int_eq(madvise(quiet + 3 * page, page, MADV_DONTDUMP), 0);
	use(quiet, page);
	use(quiet + page, 3 * page);
	for (size_t i = 0; i < 3; i++)
		ck_assert_int_eq(pthread_create(&threads[i], NULL, churn, busy + i * page), 0);
	for (int i = 0; goes_on(i); i++) {
		if (!is_cached(quiet, page) || !is_cached(quiet + page, 3 * page))
			ck_abort_msg("a miss in round %d", i);
		omh_cache_progress(cache);
		omh_cache_invalidate(cache, busy + 3 * page, 1);
		use(busy + 3 * page, page);
	}
	stopping = true;
	for (size_t i = 0; i < 3; i++)
		pthread_join(threads[i], NULL);
}
END_TEST

/* As on an enterprise kernel, which has the features of a later version than it names. */
START_TEST(an_old_version_number_does_not_rule_strict_mode_out)
{
	close_cache();
	if (personality(UNAME26) < 0)
		fputs("SKIP: the version number cannot be disguised\n", stderr);
	open_cache(true);
	ck_assert(is_active("uffd"));
	char *start = cached_pages(1);

	drop_unseen(start, page);
	ck_assert(!is_cached(start, page));
}
END_TEST

START_TEST(our_threads_take_no_signal)
{
	sigset_t set;

	sigemptyset(&set);
	sigaddset(&set, SIGUSR1);
	ck_assert_int_eq(pthread_sigmask(SIG_BLOCK, &set, NULL), 0);
	/* Any thread that took it would end the process. */
	ck_assert_int_eq(kill(getpid(), SIGUSR1), 0);
	unmap_unseen(cached_pages(1), page);
	ck_assert_int_eq(sigwaitinfo(&set, NULL), SIGUSR1);
}
END_TEST

START_TEST(a_host_that_takes_our_descriptor_loses_only_caching)
{
	char *start = cached_pages(2), text[64] = "";
	int fd = find_descriptor(), ends[2];

	ck_assert_int_eq(pipe(ends), 0);
	ck_assert_int_eq(write(ends[1], text, sizeof(text)), sizeof(text));
	ck_assert_int_eq(_i ? dup2(ends[0], fd) : close(fd) + fd, fd);
	drop_unseen(start, page);
	*start = 2;
	use(start, 2 * page);
	ck_assert(!is_cached(start, 2 * page));
	ck_assert(!(omh_support() & OMH_SUPPORT_RELEASE));
	unmap_unseen(start, 2 * page);
	close_cache();
	ck_assert_int_eq(read(_i ? fd : ends[0], text, sizeof(text)), sizeof(text));
	open_cache(false);
	ck_assert(omh_support() & OMH_SUPPORT_RELEASE);
}
END_TEST

static sem_t entered, resume;
static char *_Atomic to_release;
static _Atomic bool told_of_everything;

static void release_and_block(void *addr, size_t length, unsigned flags, void *arg)
{
	char *start = flags & OMH_EVENT_LATE ? atomic_exchange(&to_release, NULL) : NULL;

	(void)arg;
	if (start) {
		unmap_unseen(start, page);
		sem_post(&entered);
		sem_wait(&resume);
	}
	if (!addr && length == SIZE_MAX && flags & OMH_EVENT_PRECAUTION)
		told_of_everything = true;
}

START_TEST(a_subscriber_that_releases_and_blocks_holds_nobody_up)
{
	char *start = cached_pages(1);

	sem_init(&entered, 0, 0);
	sem_init(&resume, 0, 0);
	to_release = cached_pages(1);
	ck_assert_int_eq(omh_release_subscribe(release_and_block, NULL), 0);
	drop_unseen(start, page);
	sem_wait(&entered);
	use(start, page);
	/* More than the queue holds. */
	for (int i = 0; i < 2000; i++)
		drop_unseen(start, page);
	ck_assert(!is_cached(start, page));
	sem_post(&resume);
	while (!told_of_everything)
		usleep(1000);
}
END_TEST

int main(void)
{
	Suite *suite = suite_create("uffd");
	TCase *tests = tcase_create("strict");

	setenv("OMH_STRICT", "1", 1);
	/* Where there can be none, no code is patched either. */
	fixture_generate_code();
	tcase_set_timeout(tests, 90);
	tcase_add_checked_fixture(tests, set_up, close_cache);
	tcase_add_loop_test(tests, an_address_reused_while_its_event_is_unread_does_not_hit, 0, 2);
	tcase_add_test(tests, a_release_that_has_returned_is_known);
	tcase_add_test(tests, unseen_advice_bars_its_pages_until_they_are_mapped_anew);
	tcase_add_test(tests, a_release_that_a_hook_sees_does_not_wait_for_our_thread);
	tcase_add_test(tests, a_block_that_grows_in_place_keeps_its_watch);
	tcase_add_loop_test(tests, a_mapping_that_was_extended_and_written_is_still_one, 0, 2);
	tcase_add_test(tests, a_block_waits_to_grow_while_its_mapping_is_about_to_be_watched);
	tcase_add_test(tests, faults_and_system_calls_on_watched_memory_are_unchanged);
	tcase_add_test(tests, watching_splits_no_mapping);
	tcase_add_test(tests, watching_stops_well_before_the_limit_on_mappings);
	tcase_add_loop_test(tests, mremap_of_a_partly_watched_mapping_works, 0, 2);
	tcase_add_test(tests, a_failed_mremap_leaves_nothing_cached_and_unwatched);
	tcase_add_loop_test(tests, a_range_with_any_shared_page_is_not_cached, 0, 3);
	tcase_add_loop_test(tests, a_file_that_was_watched_by_accident_is_not_trusted, 0, 6);
	tcase_add_test(tests, a_file_mapped_beside_another_threads_miss_is_not_cached);
	tcase_add_test(tests, the_hosts_own_userfaultfd_keeps_its_memory);
	tcase_add_test(tests, a_child_gets_a_guard_of_its_own_and_leaves_the_parent_alone);
	tcase_add_test(tests, finalize_leaves_no_thread_descriptor_or_watch);
	tcase_add_test(tests, hits_and_finalize_end_while_others_release_without_pause);
	tcase_add_test(tests, releases_elsewhere_in_the_mapping_cost_no_hit);
	tcase_add_test(tests, an_old_version_number_does_not_rule_strict_mode_out);
	tcase_add_test(tests, our_threads_take_no_signal);
	tcase_add_loop_test(tests, a_host_that_takes_our_descriptor_loses_only_caching, 0, 2);
	tcase_add_test(tests, a_subscriber_that_releases_and_blocks_holds_nobody_up);
	suite_add_tcase(suite, tests);
	return run_suite(suite);
}
