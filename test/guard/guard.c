/* Guards, poison, bad input and invalidation. Check runs each test in a child of its own. */
#include <check.h>
#include <errno.h>
#include <math.h>
#include <pthread.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "info.h"
#include "opal_memhooks_null.h"

#define PAGE ((size_t)sysconf(_SC_PAGESIZE))

static unsigned char *allocate(size_t length, size_t guard_size)
{
	struct omh_guard_attr attr = { .size = sizeof(attr), .guard_size = guard_size };
	void *buffer;

	ck_assert_msg(!omh_guard_alloc(length, &attr, &buffer), "%s", omh_last_error());
	return buffer;
}

static bool is_mapped(const void *page)
{
	return !msync((void *)page, 1, MS_ASYNC);
}

static bool faults(volatile unsigned char *byte, bool writing)
{
	pid_t child = fork();
	int status;

	if (!child) {
		setrlimit(RLIMIT_CORE, &(struct rlimit){ 0, 0 });
		signal(SIGSEGV, SIG_DFL);
		if (writing)
			*byte = 1;
		else
			(void)*byte;
		_exit(0);
	}
	ck_assert_int_eq(waitpid(child, &status, 0), child);
	return WIFSIGNALED(status) && (WTERMSIG(status) == SIGSEGV || WTERMSIG(status) == SIGBUS);
}

START_TEST(underrun_and_overrun_fault)
{
	const size_t asked[] = { 0, 1, 3 * PAGE + 1, (size_t)1 << 36 };
	const size_t rounded[] = { PAGE, PAGE, 4 * PAGE, (size_t)1 << 36 };
	unsigned char *buffer = allocate(2 * PAGE, asked[_i]), *end = buffer + 2 * PAGE;
	size_t guard = rounded[_i];

	ck_assert_uint_eq(info_of(buffer).guard_size, guard);
	ck_assert(info_of(buffer).guarded);
	/* Ours, so that no later mapping can take a guard's place. */
	ck_assert(is_mapped(buffer - guard) && is_mapped(end + guard - PAGE));
	for (int writing = 0; writing < 2; writing++) {
		ck_assert(!faults(buffer, writing) && !faults(end - 1, writing));
		ck_assert(faults(buffer - 1, writing) && faults(buffer - guard, writing));
		ck_assert(faults(end, writing) && faults(end + guard - 1, writing));
	}
	ck_assert_int_eq(omh_guard_free(buffer), 0);
	ck_assert(!is_mapped(buffer - guard) && !is_mapped(buffer));
	ck_assert(!is_mapped(end + guard - PAGE));
}
END_TEST

START_TEST(the_slack_reads_as_minus_100_and_nan)
{
	void *buffer = allocate(8 + _i, 0);

	for (size_t i = 2; i < PAGE / 8; i++) {
		ck_assert(((int32_t *)buffer)[2 * i] == -100 &&
			  ((int32_t *)buffer)[2 * i + 1] == -100);
		ck_assert(isnan(((float *)buffer)[2 * i]) && isnan(((double *)buffer)[i]));
	}
	ck_assert_int_eq(omh_guard_free(buffer), 0);
}
END_TEST

START_TEST(only_a_write_past_the_end_is_damage)
{
	unsigned seed = 1;

	for (int round = 0; round < 500; round++) {
		size_t length = 1 + rand_r(&seed) % (3 * PAGE), slack = -length % PAGE;
		unsigned char *buffer = allocate(length, 0);
		char cause[64];

		ck_assert_uint_eq((uintptr_t)buffer % PAGE, 0);
		ck_assert_uint_eq(info_of(buffer).length, length);
		ck_assert(!buffer[0] && !memcmp(buffer, buffer + 1, length - 1));
		memset(buffer, round, length);
		ck_assert_int_eq(omh_guard_check(buffer), 0);
		if (!slack) {
			ck_assert_int_eq(omh_guard_free(buffer), 0);
			continue;
		}
		const size_t past[] = { 0, slack - 1, rand_r(&seed) % slack };

		buffer[length + past[round % 3]] ^= 1u << round % 8;
		snprintf(cause, sizeof(cause), "offset %zu, in 1 byte", length + past[round % 3]);
		ck_refused(omh_guard_check(buffer), -EBADMSG, cause);
		ck_refused(omh_guard_free(buffer), -EBADMSG, cause);
		ck_assert(!is_mapped(buffer));
	}
}
END_TEST

static bool refuse_mprotect;

int mprotect(void *addr, size_t length, int protection)
{
	if (!refuse_mprotect)
		return (int)syscall(SYS_mprotect, addr, length, protection);
	errno = ENOMEM;
	return -1;
}

START_TEST(unprotected_guards_warn_once_and_are_poisoned)
{
	FILE *errors = tmpfile();
	char line[512];

	ck_assert(errors && dup2(fileno(errors), STDERR_FILENO) >= 0);
	refuse_mprotect = true;
	unsigned char *under = allocate(PAGE, 0), *over = allocate(PAGE, 0);

	rewind(errors);
	ck_assert(fgets(line, sizeof(line), errors) && strstr(line, "cannot be protected"));
	ck_assert(!fgets(line, sizeof(line), errors));
	ck_assert(!info_of(under).guarded);
	memset(under, 1, PAGE);
	ck_assert_int_eq(omh_guard_check(under), 0);
	under[-1] = 0;
	ck_refused(omh_guard_free(under), -EBADMSG, "offset -1,");
	memset(over + 2 * PAGE - 2, 0, 2);
	ck_refused(omh_guard_free(over), -EBADMSG, "in 2 bytes");
	fclose(errors);
}
END_TEST

START_TEST(foreign_pointers_are_refused_unread)
{
	unsigned char *live = allocate(2 * PAGE, 0), *freed = allocate(1, 0);
	struct omh_guard_info info = { .size = sizeof(info) };
	void *foreign[] = {
		malloc(1), &info, live + 1, live + PAGE, live - PAGE, freed, (void *)-1
	};

	ck_assert_int_eq(omh_guard_free(freed), 0);
	for (size_t i = 0; i < sizeof(foreign) / sizeof(*foreign); i++) {
		ck_refused(omh_guard_free(foreign[i]), -EINVAL, "not from omh_guard_alloc");
		ck_refused(omh_guard_check(foreign[i]), -EINVAL, "not from omh_guard_alloc");
		ck_refused(omh_guard_read_info(foreign[i], &info), -EINVAL, "not from");
	}
	free(foreign[0]);
	ck_assert_int_eq(omh_guard_free(NULL), 0);
	ck_assert_int_eq(omh_guard_free(live), 0);
}
END_TEST

#define ATTR(...)                                                                                  \
	{                                                                                          \
		.size = sizeof(struct omh_guard_attr), __VA_ARGS__                                 \
	}
static const struct {
	size_t length;
	struct omh_guard_attr attr;
	int error;
	const char *cause;
} bad[] = {
	{ 0, ATTR(), EINVAL, "needs a length" },
	{ SIZE_MAX, ATTR(), EOVERFLOW, "overflow" },
	{ SIZE_MAX - 8191, ATTR(), EOVERFLOW, "overflow" },
	{ 1, ATTR(.guard_size = SIZE_MAX), EOVERFLOW, "overflow" },
	{ 1, ATTR(.guard_size = SIZE_MAX / 2 + 1), EOVERFLOW, "overflow" },
	{ (size_t)1 << 60, ATTR(), ENOMEM, "cannot map" },
	{ 1, ATTR(.guard_size = (size_t)1 << 60), ENOMEM, "cannot map" },
	{ 1, { .size = 8 }, EINVAL, "sizeof" },
	{ 1, { .size = SIZE_MAX }, E2BIG, "sizeof" },
	{ 1, ATTR(.flags = 2), EINVAL, "flags" },
	{ 1, ATTR(.node = 1), EINVAL, "OMH_GUARD_ON_NODE" },
	{ 1, ATTR(.flags = OMH_GUARD_ON_NODE, .device = "eth0"), EINVAL, "not both" },
#ifndef WITH_PLACEMENT
	{ 1, ATTR(.flags = OMH_GUARD_ON_NODE), ENOTSUP, "hwloc" },
#endif
};

START_TEST(bad_requests_name_their_cause)
{
	void *buffer = &buffer;

	ck_refused(omh_guard_alloc(bad[_i].length, &bad[_i].attr, &buffer), -bad[_i].error,
		   bad[_i].cause);
	ck_assert_ptr_eq(buffer, &buffer);
}
END_TEST

START_TEST(structs_may_grow)
{
	struct {
		struct omh_guard_attr known;
		size_t later;
	} attr = { { .size = sizeof(attr) }, 1 };
	struct {
		struct omh_guard_info known;
		size_t later;
	} info = { { .size = sizeof(info) }, 1 };
	void *buffer;

	ck_refused(omh_guard_alloc(5, NULL, NULL), -EINVAL, "a place");
	ck_refused(omh_guard_alloc(5, &attr.known, &buffer), -E2BIG, "does not know");
	attr.later = 0;
	ck_assert_int_eq(omh_guard_alloc(5, &attr.known, &buffer), 0);
	ck_assert_int_eq(omh_guard_read_info(buffer, &info.known), 0);
	ck_assert(info.known.length == 5 && info.known.node == -1 && info.later == 0);
	info.known.size = 8;
	ck_refused(omh_guard_read_info(buffer, &info.known), -EINVAL, "sizeof");
	ck_refused(omh_guard_read_info(buffer, NULL), -EINVAL, "a place");
}
END_TEST

START_TEST(free_invalidates_the_cache)
{
	struct omh_cache_attr attr = { .size = sizeof(attr), .registrar = omh_null_registrar() };
	unsigned char *buffer = allocate(3 * PAGE, 0);
	struct omh_cache *cache;
	struct omh_ref *ref;

	ck_assert(!omh_init() && !omh_cache_create(&attr, &cache));
	ck_assert_int_eq(omh_cache_get(cache, buffer, 3 * PAGE, 0, &ref), 0);
	omh_cache_put(cache, ref);
	ck_assert_int_eq(omh_cache_lookup(cache, buffer, 1, 0, &ref), 0);
	omh_cache_put(cache, ref);
	ck_assert_int_eq(omh_guard_free(buffer), 0);
	ck_assert_int_eq(omh_cache_lookup(cache, buffer, 1, 0, &ref), -ENOENT);
}
END_TEST

static volatile size_t heard;

static void hear(void *addr, size_t length, unsigned flags, void *buffer)
{
	if (addr == buffer && !(flags & OMH_EVENT_LATE) && is_mapped(addr))
		heard = length;
}

START_TEST(free_tells_subscribers_with_no_component)
{
	unsigned char *buffer = allocate(PAGE + 1, 0);

	setenv("OMH_MEMORY", "none", 1);
	ck_assert(!omh_init() && !omh_release_subscribe(hear, buffer));
	ck_assert_int_eq(omh_guard_free(buffer), 0);
	ck_assert_uint_eq(heard, 2 * PAGE);
}
END_TEST

static void *churn(void *failure)
{
	void *held[16] = { NULL };

	for (size_t i = 0; i < 2000; i++)
		if (omh_guard_free(held[i % 16]) || omh_guard_alloc(i + 1, NULL, &held[i % 16]))
			return failure;
	return NULL;
}

START_TEST(threads_and_forks_share_the_allocator)
{
	pthread_t threads[3];
	void *result;
	int status;

	for (int i = 0; i < 3; i++)
		ck_assert(!pthread_create(&threads[i], NULL, churn, threads));
	for (int i = 0; i < 30; i++) {
		pid_t child = fork();

		if (!child)
			_exit(omh_guard_alloc(1, NULL, &result) || omh_guard_free(result));
		ck_assert(waitpid(child, &status, 0) == child && status == 0);
	}
	for (int i = 0; i < 3; i++)
		ck_assert(!pthread_join(threads[i], &result) && !result);
}
END_TEST

int main(void)
{
	TCase *tests = tcase_create("guard");

	tcase_add_loop_test(tests, underrun_and_overrun_fault, 0, 4);
	tcase_add_loop_test(tests, the_slack_reads_as_minus_100_and_nan, 0, 9);
	tcase_add_test(tests, only_a_write_past_the_end_is_damage);
	tcase_add_test(tests, unprotected_guards_warn_once_and_are_poisoned);
	tcase_add_test(tests, foreign_pointers_are_refused_unread);
	tcase_add_loop_test(tests, bad_requests_name_their_cause, 0, sizeof(bad) / sizeof(*bad));
	tcase_add_test(tests, structs_may_grow);
	tcase_add_test(tests, free_tells_subscribers_with_no_component);
	tcase_add_test(tests, threads_and_forks_share_the_allocator);
	if (!omh_init() && omh_support() & OMH_SUPPORT_RELEASE)
		tcase_add_test(tests, free_invalidates_the_cache);
	else
		puts("SKIP: free_invalidates_the_cache: no component enables caching here");
	omh_finalize();
	return run_tests("guard", tests);
}
