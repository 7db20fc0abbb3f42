/* The life cycle, the choice of components and the settings. */
#include <stdio.h>
#include <sys/syscall.h>
#include <sys/utsname.h>

#include "base/lock.h"
#include "base/settings.h"
#include "fake.h"
#include "mock.h"

#define ALL (OMH_SUPPORT_RELEASE | OMH_SUPPORT_BEFORE | OMH_SUPPORT_ALLOC)
#define NO_ALLOC (OMH_SUPPORT_RELEASE | OMH_SUPPORT_BEFORE)

static const char *active_components(void)
{
	static char names[64];
	struct omh_component_info info = { .size = sizeof(info) };
	size_t length = 0;

	for (size_t i = 0; !omh_component_read(i, &info); i++) {
		ck_assert_str_ne(info.reason, "");
		if (info.active)
			length +=
				snprintf(names + length, sizeof(names) - length, "%s ", info.name);
	}
	return names;
}

static const struct {
	const char *memory, *strict, *active;
	unsigned support;
	const char *warning;
} choices[] = {
	{ "", "", "full ", ALL, NULL },
	{ " Full ", "off", "full ", ALL, NULL },
	{ "^full", "", "calls heap ", NO_ALLOC, NULL },
	{ "heap , calls", "", "calls heap ", NO_ALLOC, NULL },
	{ "full,calls", "", "calls full ", ALL, NULL },
	{ "kernel", "", "kernel ", OMH_SUPPORT_RELEASE, NULL },
	{ "", " YES ", "full kernel ", ALL, NULL },
	{ "full", "on", "full kernel ", ALL, NULL },
	{ "^full", "1", "calls heap kernel ", NO_ALLOC, NULL },
	{ "^full,heap", "1", "calls ", 0, "OMH_MEMORY is ^full,heap" },
	{ "kernel", "1", "kernel ", OMH_SUPPORT_RELEASE, NULL },
	{ "^kernel", "1", "full ", OMH_SUPPORT_ALLOC, "OMH_MEMORY is ^kernel" },
	{ "^ full, heap", "", "calls ", 0, "OMH_MEMORY is ^ full, heap" },
	{ "calls", "", "calls ", 0, "OMH_MEMORY is calls" },
	{ "absent", "", "", 0, "absent: its library is neither linked nor preloaded" },
	{ "NONE", "", "", 0, "OMH_MEMORY is NONE" },
};

static void assert_warning(const char *said, const char *words)
{
	if (words)
		ck_assert_msg(strstr(said, words) && strchr(said, '\n')[1] == '\0', "%s", said);
	else
		ck_assert_str_eq(said, "");
}

START_TEST(components_are_chosen_by_priority_or_by_name)
{
	setenv("OMH_MEMORY", choices[_i].memory, 1);
	setenv("OMH_STRICT", choices[_i].strict, 1);
	assert_warning(stderr_of(mock_setup), choices[_i].warning);
	ck_assert_str_eq(active_components(), choices[_i].active);
	ck_assert_uint_eq(omh_support(), choices[_i].support);
	hits(0, 1, 0);
	ck_assert_int_eq(hits(0, 1, 0), !choices[_i].warning);
	mock_teardown();
	ck_assert_int_eq(fake.opens, fake.closes);
}

START_TEST(one_that_declines_or_stays_silent_gives_way)
{
	struct omh_component_info info = { .size = sizeof(info) };

	fake.full_declines = _i ? "code is read-only here" : NULL;
	fake.full_is_silent = true;
	assert_warning(stderr_of(mock_setup), NULL);
	ck_assert_str_eq(active_components(), "calls heap ");
	ck_assert_int_eq(omh_component_read(2, &info), 0);
	ck_assert_str_eq(info.reason, _i ? fake.full_declines : "it stayed silent");
	ck_assert(info.checkpointable && info.priority == 40 && !strcmp(info.version, "1.2"));
	ck_assert_int_eq(fake.opens - fake.closes, 2);
}

START_TEST(the_frameworks_own_proof_drops_a_deaf_component)
{
	setenv("OMH_MEMORY", "full", 1);
	fake_full.self_test = NULL;
	assert_warning(stderr_of(mock_setup),
		       "full: it did not report the release in its self-test");
	ck_assert(!hits(0, 1, 0) && !hits(0, 1, 0));
}

static void report_late(void)
{
	fake.on_settle = NULL;
	omh_release_report(page(0), PAGE);
}

START_TEST(a_late_component_is_heard_before_each_hit)
{
	setenv("OMH_STRICT", "1", 1);
	mock_setup();
	ck_assert(!hits(0, 1, 0) && hits(0, 1, 0) && hits(0, 1, 0));
	replace_pages(0, 1);
	fake.on_settle = report_late;
	ck_assert(!hits(0, 1, 0));
}

static void go_blind(void)
{
	const bool is_blind = omh_hook_blind("libjit.so.1", "generates\ncode");

	ck_assert_int_eq(omh_hook_blind("libjit.so.1", "generates code"), is_blind);
	ck_assert_int_eq(hits(0, 1, 0), !is_blind);
	hits(0, 1, 0);
}

static const struct {
	const char *memory, *trust, *level, *cause;
} falls[] = {
	{ "", "", "guarded", "libjit.so.1 generates?code, so the kernel watches" },
	{ "full", "libji, libjit.so.12", "guarded", "libjit.so.1 generates" },
	{ "^kernel", "a.so", "uncached", "OMH_MEMORY is ^kernel. If that code" },
	{ "", "", "uncached", "kernel: it is denied. If that code never" },
	{ "^kernel", "libjit", "clear", "if OMH_TRUST is right about libjit.so.1" },
	{ "", "a.so , /lib/libjit.so.1:b", "clear", "OMH_TRUST" },
};

START_TEST(a_blind_process_is_guarded_or_uncached_unless_it_is_trusted)
{
	const bool is_uncached = !strcmp(falls[_i].level, "uncached");

	setenv("OMH_MEMORY", falls[_i].memory, 1);
	setenv("OMH_TRUST", falls[_i].trust, 1);
	fake.kernel_declines = is_uncached ? "it is denied" : NULL;
	mock_setup();
	ck_assert(!hits(0, 1, 0) && totals().level == OMH_LEVEL_CLEAR && fake.opens == 1);
	assert_warning(stderr_of(go_blind), is_uncached ? "set OMH_TRUST=libjit.so.1\n" : NULL);
	ck_assert_str_eq(totals().level_name, falls[_i].level);
	ck_assert_msg(strstr(totals().level_cause, falls[_i].cause), "%s", totals().level_cause);
	ck_assert_int_eq(hits(0, 1, 0), !is_uncached);
	ck_assert_int_eq(stats().unproven, is_uncached ? 3 : 0);
	if (totals().level == OMH_LEVEL_GUARDED) {
		replace_pages(0, 1);
		fake.on_settle = report_late;
		ck_assert(!hits(0, 1, 0));
	}
	mock_teardown();
	mock_setup();
	ck_assert_uint_eq(totals().level, OMH_LEVEL_CLEAR);
}

static void init(void)
{
	ck_assert_int_eq(omh_init(), 0);
}

START_TEST(without_a_survey_the_process_is_blind)
{
	fake_full.sees &= ~(unsigned)OMH_SEES_CODE;
	fake_calls.sees &= ~(unsigned)OMH_SEES_CODE;
	setenv("OMH_TRUST", _i ? "unsurveyed" : "", 1);
	mock_setup();
	ck_assert_str_eq(active_components(), _i ? "full " : "full kernel ");
	mock_teardown();
	fake.kernel_declines = "it is denied";
	assert_warning(stderr_of(init), NULL);
	assert_warning(stderr_of(mock_setup), _i ? NULL : "OMH_TRUST=unsurveyed");
}

static const char *pretended_release;

int uname(struct utsname *system)
{
	const int result = (int)syscall(SYS_uname, system);

	if (pretended_release)
		snprintf(system->release, sizeof(system->release), "%s", pretended_release);
	return result;
}

START_TEST(a_kernel_that_swaps_pinned_pages_gets_no_cache)
{
	pretended_release = (const char *[]){ "5.9.16",	 "5.10.0",	    "5.10.9-1-default",
					      "5.10.10", "5.10.0-32-amd64", "5.8.0",
					      "5.90.1" }[_i];
	assert_warning(stderr_of(mock_setup), _i < 3 ? "update the kernel" : NULL);
	hits(0, 1, 0);
	ck_assert_int_eq(hits(0, 1, 0), _i >= 3);
}

/* The lock's owner may be waiting for the caller. */
START_TEST(a_miss_does_not_wait_to_open_the_guard)
{
	mock_setup();
	omh_hook_blind("libjit.so.1", "generates code");
	omh_lock();
	ck_assert(!hits(0, 1, 0) && !hits(0, 1, 0));
	omh_unlock();
	ck_assert(!hits(0, 1, 0) && hits(0, 1, 0));
}

static void ignore(void *addr, size_t length, unsigned flags, void *arg)
{
	REQUIRE(addr || length || flags || arg);
}

START_TEST(init_is_counted_and_needed)
{
	const struct omh_cache_attr attr = { .size = sizeof(attr), .registrar = &mock_registrar };
	struct omh_watcher *watcher;

	for (int round = 0; round < 2; round++) {
		assert_error(omh_cache_create(&attr, &cache), EINVAL, "call omh_init first");
		assert_error(omh_watcher_create(&watcher), EINVAL, "call omh_init first");
		assert_error(omh_release_subscribe(ignore, NULL), EINVAL, "call omh_init first");
		assert_error(omh_finalize(), EINVAL, "call omh_init first");
		ck_assert_uint_eq(omh_support(), 0);
		omh_release_report(&watcher, 1);
		ck_assert(!omh_init() && !omh_init() && !omh_finalize());
		ck_assert_int_eq(omh_release_subscribe(ignore, NULL), 0);
		ck_assert_int_eq(fake.opens, round + 1);
		ck_assert_int_eq(omh_finalize(), 0);
	}
	ck_assert_uint_eq(omh_version(), OMH_VERSION);
}

START_TEST(caches_are_limited)
{
	const struct omh_cache_attr attr = { .size = sizeof(attr), .registrar = &mock_registrar };

	omh_init();
	for (int i = 0; i < 1024; i++)
		new_cache(0, 0);
	assert_error(omh_cache_create(&attr, &cache), ENOSPC, "1024");
}

static const struct {
	const char *typed;
	size_t bytes;
} sizes[] = {
	{ "64M", 64 << 20 },
	{ "64 MiB", 64 << 20 },
	{ "64mb", 64 << 20 },
	{ " 64 m\r\n", 64 << 20 },
	{ "64Mi", 64 << 20 },
	{ "4096", 4096 },
	{ "010", 10 },
	{ "4096 bytes", 4096 },
	{ "12B", 12 },
	{ "1.5G", 3ul << 29 },
	{ "0.25 KiB", 256 },
	{ "2TB", 2ul << 40 },
	{ "18446744073709551615", SIZE_MAX },
	{ " Unlimited\r", SIZE_MAX },
};

START_TEST(sizes_are_read_as_people_type_them)
{
	struct omh_setting_info info = { .size = sizeof(info) };

	setenv("OMH_MAX_BYTES", sizes[_i].typed, 1);
	ck_assert_int_eq(omh_init(), 0);
	for (size_t i = 0; !omh_setting_read(i, &info); i++) {
		const bool ours = !strcmp(info.name, "OMH_MAX_BYTES");

		ck_assert_str_eq(info.source, ours ? "environment" : "default");
		ck_assert(!ours || strtoul(info.value, NULL, 10) == sizes[_i].bytes);
	}
	ck_assert_uint_eq(omh_settings.max_bytes, sizes[_i].bytes);
}

START_TEST(a_stray_variable_is_ignored_and_listed)
{
	const char *const name =
		(const char *[]){ "OMH_HOME", "OMH_ROOT", "OMH_TEST", "OMH_VERSION", "OMH_" }[_i];
	struct omh_setting_info info = { .size = sizeof(info) };

	setenv(name, "/opt/omh", 1);
	ck_assert_int_eq(omh_init(), 0);
	for (size_t i = 0; !omh_setting_read(i, &info); i++)
		;
	ck_assert_str_eq(info.name, name);
	ck_assert_str_eq(info.source, "ignored");
}

START_TEST(off_turns_caching_off_without_a_word)
{
	setenv("OMH_MEMORY", "Off ", 1);
	ck_assert_str_eq(stderr_of(mock_setup), "");
	ck_assert(!hits(0, 1, 0) && !hits(0, 1, 0));
}

static const char *const malformed[][3] = {
	{ "OMH_MAX_BYTES", "lots", "expected a number" },
	{ "OMH_MAX_BYTES", "-1", "expected a number" },
	{ "OMH_MAX_BYTES", "64 MM", "expected a number" },
	{ "OMH_MAX_BYTES", "1,5G", "expected a number" },
	{ "OMH_MAX_BYTES", "0x100", "expected a number" },
	{ "OMH_MAX_REGIONS", "1.000", "needs a unit" },
	{ "OMH_MAX_REGIONS", "0", "more than 0" },
	{ "OMH_ARENA_MAX", "18446744073709551616", "too large" },
	{ "OMH_ARENA_MAX", "16777216T", "too large" },
	{ "OMH_STRICT", "maybe", "on or off" },
	{ "OMH_STRICT", "\033[2J", "=?[2J" },
	{ "OMH_MEMORY", "ful", "this build has calls, absent, full" },
	{ "OMH_MEMORY", "full,", "no component \"\"" },
	{ "OMH_MEMORY", "full,^heap", "no component \"^heap\"" },
	{ "OMH_MEMORY", "none,full", "no component \"none\"" },
	{ "OMH_TRACE", "%z", "placeholder" },
	{ "OMH_STRCIT", "1", "looks like OMH_STRICT" },
	{ "OMH_strict", "1", "looks like OMH_STRICT" },
	{ "OMH_STRICT_MODE", "1", "looks like OMH_STRICT" },
	{ "OMH_MAXBYTE", "1", "looks like OMH_MAX_BYTES" },
	{ "OMH_MAX_ARENA", "1", "looks like OMH_ARENA_MAX" },
	{ "OMH_REQUIRE", "1", "looks like OPAL_MEMHOOKS_REQUIRE" },
	{ "OPAL_MEMHOOKS_STRICT", "1", "looks like OMH_STRICT" },
	{ "OPAL_MEMHOOKS_QUIET", "very", "on or off" },
	{ "OMH_KEEPMEMORY", "1", "looks like OMH_KEEP_MEMORY" },
	{ "OMH_MEM", "none", "looks like OMH_MEMORY" },
};

START_TEST(a_malformed_setting_is_named_and_can_be_mended)
{
	setenv(malformed[_i][0], malformed[_i][1], 1);
	assert_error(omh_init(), EINVAL, malformed[_i][2]);
	ck_assert_ptr_nonnull(strstr(omh_last_error(), malformed[_i][0]));
	ck_assert_int_eq(fake.opens, 0);
	unsetenv(malformed[_i][0]);
	ck_assert_int_eq(omh_init(), 0);
}

START_TEST(an_overlong_setting_is_refused)
{
	static char value[100000];

	memset(value, ' ', sizeof(value) - 1);
	setenv("OMH_MEMORY", value, 1);
	assert_error(omh_init(), EINVAL, "longer than 4095");
}

START_TEST(settings_give_the_default_limits)
{
	setenv("OMH_MAX_REGIONS", "3", 1);
	mock_setup();
	for (size_t limit = 3; limit < 5; set_limits(++limit, 0)) {
		for (size_t i = 0; i < 10; i++)
			hits(i, 1, 0);
		ck_assert_int_eq(registered(), limit);
	}
}

void add_tests(Suite *suite)
{
	TCase *tests = add_case(suite, "framework", false);

	tcase_add_loop_test(tests, components_are_chosen_by_priority_or_by_name, 0, COUNT(choices));
	tcase_add_loop_test(tests, one_that_declines_or_stays_silent_gives_way, 0, 2);
	tcase_add_test(tests, the_frameworks_own_proof_drops_a_deaf_component);
	tcase_add_test(tests, a_late_component_is_heard_before_each_hit);
	tcase_add_loop_test(tests, a_blind_process_is_guarded_or_uncached_unless_it_is_trusted, 0,
			    COUNT(falls));
	tcase_add_loop_test(tests, without_a_survey_the_process_is_blind, 0, 2);
	tcase_add_test(tests, a_miss_does_not_wait_to_open_the_guard);
	tcase_add_loop_test(tests, a_kernel_that_swaps_pinned_pages_gets_no_cache, 0, 7);
	tcase_add_test(tests, init_is_counted_and_needed);
	tcase_add_test(tests, caches_are_limited);
	tcase_add_loop_test(tests, a_stray_variable_is_ignored_and_listed, 0, 5);
	tcase_add_test(tests, off_turns_caching_off_without_a_word);
	tcase_add_loop_test(tests, sizes_are_read_as_people_type_them, 0, COUNT(sizes));
	tcase_add_loop_test(tests, a_malformed_setting_is_named_and_can_be_mended, 0,
			    COUNT(malformed));
	tcase_add_test(tests, an_overlong_setting_is_refused);
	tcase_add_test(tests, settings_give_the_default_limits);
}
