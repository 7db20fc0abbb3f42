/* The unit tests' registrar, fixture and main. */
#include "mock.h"

#include <pthread.h>
#include <stdio.h>
#include <sys/mman.h>

struct mock mock;
struct omh_cache *cache;

static char *pool;
static _Atomic unsigned versions[POOL_PAGES];

void require_failed(const char *file, int line, const char *condition)
{
	fprintf(stderr, "%s:%d: not true: %s (%s)\n", file, line, condition, omh_last_error());
	abort();
}

static int mock_reg(void *context, void *addr, size_t length, unsigned access, void **result)
{
	const bool pooled = (char *)addr >= pool && (char *)addr + length <= page(POOL_PAGES);
	const size_t count = pooled ? length / PAGE : 0;
	const int error = mock.before_reg ? mock.before_reg(addr, length) : 0;
	struct key *key;
	long bytes;

	REQUIRE(context == &mock && length && !((uintptr_t)addr % PAGE) && !(length % PAGE));
	if (error)
		return error;
	key = malloc(sizeof(*key) + count * sizeof(unsigned));
	REQUIRE(key);
	*key = (struct key){ true, addr, length, access };
	for (size_t i = 0; i < count; i++)
		key->versions[i] = version_of((size_t)((char *)addr - pool) / PAGE + i);
	mock.regs++;
	mock.total_bytes += (long)length;
	bytes = atomic_fetch_add(&mock.bytes, (long)length) + (long)length;
	if (bytes > mock.peak_bytes)
		mock.peak_bytes = bytes;
	*result = key;
	if (mock.after_reg)
		mock.after_reg();
	return 0;
}

static void mock_dereg(void *context, void *opaque)
{
	struct key *key = opaque;

	REQUIRE(context == &mock && atomic_exchange(&key->registered, false));
	if (mock.on_dereg)
		mock.on_dereg();
	mock.bytes -= (long)key->length;
	mock.deregs++;
	free(key);
}

const struct omh_registrar mock_registrar = {
	.size = sizeof(mock_registrar), .reg = mock_reg, .dereg = mock_dereg, .context = &mock
};

struct omh_registrar consenting(void)
{
	struct omh_registrar registrar = mock_registrar;

	registrar.flags = OMH_REGISTRAR_DEREG_ANYWHERE;
	return registrar;
}

struct omh_cache *open_cache(struct omh_cache_attr attr, struct omh_registrar registrar)
{
	struct omh_cache *result;

	attr.size = sizeof(attr);
	attr.registrar = &registrar;
	REQUIRE(!omh_cache_create(&attr, &result));
	return result;
}

void reopen(struct omh_cache_attr attr, struct omh_registrar registrar)
{
	REQUIRE(!omh_cache_destroy(cache));
	cache = open_cache(attr, registrar);
}

struct omh_cache *new_cache(size_t max_regions, size_t max_bytes)
{
	return open_cache(
		(struct omh_cache_attr){ .max_regions = max_regions, .max_bytes = max_bytes },
		mock_registrar);
}

void set_limits(size_t max_regions, size_t max_bytes)
{
	REQUIRE(!omh_cache_destroy(cache));
	cache = new_cache(max_regions, max_bytes);
}

char *map_pages(size_t count, int protection)
{
	char *start = mmap(NULL, count * PAGE, protection,
			   MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);

	REQUIRE(start != MAP_FAILED);
	return start;
}

void mock_setup(void)
{
	pool = map_pages(POOL_PAGES, PROT_READ | PROT_WRITE);
	/* This registrar pins nothing, so the locked-memory limit is to play no part. */
	setenv("OMH_MAX_BYTES", "1G", 0);
	REQUIRE(!omh_init());
	cache = new_cache(0, 0);
}

void mock_teardown(void)
{
	ck_assert_int_eq(omh_cache_destroy(cache), 0);
	ck_assert_int_eq(mock.regs, mock.deregs);
	ck_assert_int_eq(omh_finalize(), 0);
}

char *page(size_t index)
{
	return pool + index * PAGE;
}

unsigned version_of(size_t index)
{
	return versions[index];
}

void replace_pages(size_t first, size_t count)
{
	for (size_t i = 0; i < count; i++)
		versions[first + i]++;
}

void release(size_t first, size_t count)
{
	omh_release_begin(page(first), count * PAGE);
	replace_pages(first, count);
	omh_release_end(page(first), count * PAGE);
}

struct omh_ref *get(size_t first, size_t count, unsigned access)
{
	unsigned before[count];
	struct omh_ref *ref;
	struct key *key;

	for (size_t i = 0; i < count; i++)
		before[i] = version_of(first + i);
	REQUIRE(!omh_cache_get(cache, page(first), count * PAGE, access, &ref));
	key = omh_ref_key(ref);
	REQUIRE(key->registered && !(access & ~key->access));
	REQUIRE(key->start == omh_ref_base(ref) && key->length == omh_ref_length(ref));
	REQUIRE(key->start <= page(first) && key->start + key->length >= page(first + count));
	for (size_t i = 0; i < count; i++)
		REQUIRE(key->versions[(size_t)(page(first) - key->start) / PAGE + i] >= before[i]);
	return ref;
}

void put(struct omh_ref *ref)
{
	REQUIRE(((struct key *)omh_ref_key(ref))->registered);
	omh_cache_put(cache, ref);
}

bool hits(size_t first, size_t count, unsigned access)
{
	const long before = mock.regs;

	put(get(first, count, access));
	return mock.regs == before;
}

bool hits_at(const void *addr, size_t length)
{
	const long before = mock.regs;
	struct omh_ref *ref;

	REQUIRE(!omh_cache_get(cache, addr, length, 0, &ref));
	put(ref);
	return mock.regs == before;
}

struct omh_cache_stats stats(void)
{
	struct omh_cache_stats result = { .size = sizeof(result) };

	REQUIRE(!omh_cache_read_stats(cache, &result));
	return result;
}

struct omh_totals totals(void)
{
	struct omh_totals result = { .size = sizeof(result) };

	REQUIRE(!omh_read_totals(&result));
	return result;
}

long registered(void)
{
	return mock.regs - mock.deregs;
}

unsigned next_random(unsigned *seed)
{
	*seed = *seed * 747796405u + 2891336453u;
	return ((*seed >> ((*seed >> 28) + 4)) ^ *seed) * 277803737u >> 8;
}

void in_thread(void *(*fn)(void *), void *arg)
{
	pthread_t thread;

	REQUIRE(!pthread_create(&thread, NULL, fn, arg) && !pthread_join(thread, NULL));
}

static void *hit_last_page(void *arg)
{
	hits(POOL_PAGES - 1, 1, 0);
	hits(POOL_PAGES - 1, 1, 0);
	return arg;
}

void have_two_threads_hit(void)
{
	hit_last_page(NULL);
	in_thread(hit_last_page, NULL);
	omh_cache_flush(cache);
}

const char *stderr_of(void (*fn)(void))
{
	static char text[4096];
	const int saved = dup(STDERR_FILENO);
	FILE *file = tmpfile();

	REQUIRE(file && saved >= 0 && dup2(fileno(file), STDERR_FILENO) >= 0);
	fn();
	dup2(saved, STDERR_FILENO);
	close(saved);
	rewind(file);
	text[fread(text, 1, sizeof(text) - 1, file)] = '\0';
	fclose(file);
	return text;
}

TCase *add_case(Suite *suite, const char *name, bool with_cache)
{
	TCase *tests = tcase_create(name);

	tcase_set_timeout(tests, 120);
	if (with_cache)
		tcase_add_checked_fixture(tests, mock_setup, mock_teardown);
	suite_add_tcase(suite, tests);
	return tests;
}

int main(int argc, char **argv)
{
	Suite *suite = suite_create(argc ? argv[0] : "tests");
	SRunner *runner = srunner_create(suite);
	bool failed;

	add_tests(suite);
	srunner_run_all(runner, CK_ENV);
	failed = srunner_ntests_failed(runner) || !srunner_ntests_run(runner);
	srunner_free(runner);
	return failed;
}
