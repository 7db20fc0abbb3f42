/* apart LIBRARY: a host that loads the library with dlmopen, so that it has a libc of its own. */
#include <dlfcn.h>
#include <pthread.h>
#include <sys/wait.h>

#include "harness.h"

#define CALL(function) ((__typeof__(function) *)dlsym(library, #function))

static void *library;
static struct omh_cache *cache;
static size_t registrations;
static pthread_key_t hosts_keys[3];

static bool misses(char *page)
{
	const size_t before = registrations;
	struct omh_ref *ref;

	REQUIRE(!CALL(omh_cache_get)(cache, page, 1, 0, &ref));
	CALL(omh_cache_put)(cache, ref);
	return registrations > before;
}

static void *hit_and_keep_own_values(void *page)
{
	for (size_t i = 0; i < COUNT(hosts_keys); i++)
		REQUIRE(!pthread_setspecific(hosts_keys[i], page));
	REQUIRE(!misses(page));
	for (size_t i = 0; i < COUNT(hosts_keys); i++)
		REQUIRE(pthread_getspecific(hosts_keys[i]) == page);
	return NULL;
}

static void child_registers_anew(pid_t (*fork_by)(void), char *page)
{
	pid_t child;
	int status;

	misses(page); /* an old kernel's fork empties the parent's cache too */
	child = fork_by();
	if (!child)
		_exit(!misses(page));
	REQUIRE(waitpid(child, &status, 0) == child && !status);
}

static uint64_t arena_after_threads(char *page, int count)
{
	struct omh_totals totals = { .size = sizeof(totals) };
	pthread_t thread;

	while (count--)
		REQUIRE(!pthread_create(&thread, NULL, hit_and_keep_own_values, page) &&
			!pthread_join(thread, NULL));
	REQUIRE(!CALL(omh_read_totals)(&totals));
	return totals.arena_bytes;
}

int main(int argc, char **argv)
{
	const struct omh_registrar registrar = { .size = sizeof(registrar),
						 .reg = count_reg,
						 .dereg = ignore_dereg,
						 .context = &registrations };
	const struct omh_cache_attr attr = { .size = sizeof(attr), .registrar = &registrar };
	char *page = map(PAGE);
	uint64_t arena;

	alarm(TIME_LIMIT);
	REQUIRE(argc == 2 && !pthread_key_create(&hosts_keys[0], NULL) &&
		!pthread_key_create(&hosts_keys[1], NULL));
	REQUIRE((library = dlmopen(LM_ID_NEWLM, argv[1], RTLD_NOW)));
	REQUIRE(!CALL(omh_init)() && !CALL(omh_cache_create)(&attr, &cache));
	REQUIRE(!pthread_key_create(&hosts_keys[2], NULL) && misses(page));

	/* Each thread's record is given back when the host's libc ends the thread. */
	hit_and_keep_own_values(page);
	arena = arena_after_threads(page, 1);
	REQUIRE(arena_after_threads(page, 200) == arena);

	child_registers_anew(fork, page);
	child_registers_anew(CALL(fork), page);
	misses(page);
	REQUIRE(!misses(page) && !madvise(page, PAGE, MADV_DONTNEED) && misses(page));
	return 0;
}
