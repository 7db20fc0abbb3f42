/*
 * Threads take random routes through one cache, and check every registration against its pins:
 *
 *	soak SECONDS [SEED]
 *
 * Each also uses buffers that all share, whose pages change under the others' misses.
 */
#include <errno.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#include "contrib/routes/routes.h"

enum {
	THREADS = 8,
	SHARED = 4,
	MAX_ROUTES = 200,
	HANG_S = 60,
	SKIP = 77
};
enum {
	MAX_REGIONS = 8,
	MAX_BYTES = 2 << 20
}; /* small, so that there is eviction too */

static struct omh_cache *cache;
static const struct route *routes[MAX_ROUTES];
static size_t route_count;
static struct route_start start;

static struct shared {
	pthread_rwlock_t contents;
	struct route_span span;
} shared[SHARED];
static pthread_rwlock_t company;

static _Atomic bool stopping;
static _Atomic unsigned long rounds[THREADS], runs[MAX_ROUTES];
static _Atomic unsigned long registrations, deregistrations, checks, stale, errors;

static int count_reg(void *context, void *addr, size_t length, unsigned access, void **key)
{
	int error = route_pins_registrar()->reg(context, addr, length, access, key);

	registrations += !error;
	return error;
}

static void count_dereg(void *context, void *key)
{
	deregistrations++;
	route_pins_registrar()->dereg(context, key);
}

/* Between the invalidation and the release, so that other threads' misses fall there. */
static void dawdle(void *addr, size_t length, unsigned flags, void *arg)
{
	(void)length, (void)flags, (void)arg;
	if (addr == shared[0].span.start)
		nanosleep(&(struct timespec){ 0, 100000 }, NULL);
}

/* With bytes that no page has held before. */
static void fill(struct route_span span)
{
	static _Atomic uint64_t fills;
	uint64_t stamp = ++fills;

	for (size_t at = 0; at < span.length; at += 512)
		memcpy(span.start + at, &stamp, sizeof(stamp));
}

static void check(struct route_span span, const char *name, const char *when)
{
	struct omh_ref *ref;
	int error = omh_cache_get(cache, span.start, span.length, OMH_ACCESS_LOCAL_WRITE, &ref);

	if (!error) {
		error = route_pins_check(omh_ref_key(ref), span);
		omh_cache_put(cache, ref);
	}
	checks++;
	if (error && (error == -ESTALE ? stale++ : errors++) < 10)
		printf("%s %s %s, at %p\n", error == -ESTALE ? "stale" : omh_last_error(), when,
		       name, (void *)span.start);
}

static void take_route(size_t index)
{
	const struct route *route = routes[index];
	char label[ROUTE_LABEL_SIZE];
	struct route_fixture fixture;

	route_label(route, label);
	if (!route_prepare(route, &fixture)) {
		/* The address may be one that another thread has just released. */
		fill(fixture.buffer);
		check(fixture.buffer, label, "before");
		check(fixture.buffer, label, "before");
		if ((route->release(&fixture) != -1 || route->flags & ROUTE_FAILS) &&
		    route_reclaim(&fixture)) {
			fill(fixture.buffer);
			check(fixture.buffer, label, "after");
			runs[index]++;
		}
	}
	route_finish(&fixture);
}

static void use_shared(struct shared *buffer, unsigned choice)
{
	struct route_span span = buffer->span;
	struct omh_ref *ref;

	if (choice == 0) {
		pthread_rwlock_wrlock(&buffer->contents);
		madvise(span.start, span.length, MADV_DONTNEED);
		fill(span);
		pthread_rwlock_unlock(&buffer->contents);
	} else if (choice == 1) {
		pthread_rwlock_rdlock(&buffer->contents);
		check(span, "a shared buffer", "in");
		pthread_rwlock_unlock(&buffer->contents);
	} else if (!omh_cache_get(cache, span.start, span.length, OMH_ACCESS_LOCAL_WRITE, &ref)) {
		/* With no lock, so that this miss races the release. */
		omh_cache_put(cache, ref);
	}
}

static unsigned first_seed;

static void *work(void *arg)
{
	size_t self = (size_t)arg;
	unsigned seed = first_seed * THREADS + (unsigned)self;

	for (; !stopping; rounds[self]++) {
		size_t index = (size_t)rand_r(&seed) % route_count;

		if (routes[index]->flags & ROUTE_ALONE)
			pthread_rwlock_wrlock(&company);
		else
			pthread_rwlock_rdlock(&company);
		take_route(index);
		for (int i = 0; i < 6; i++)
			use_shared(&shared[rand_r(&seed) % SHARED], (unsigned)rand_r(&seed) % 3);
		pthread_rwlock_unlock(&company);
	}
	rounds[self] = ~0ul;
	return NULL;
}

/* Ends the run on time, and gives how many threads then stood still. It never allocates. */
static unsigned watch(unsigned long seconds)
{
	unsigned long last[THREADS] = { 0 }, moved[THREADS] = { 0 };

	for (unsigned long tenth = 1;; tenth++) {
		unsigned ended = 0, hung = 0;

		usleep(100000);
		stopping = tenth >= 10 * seconds;
		for (size_t i = 0; i < THREADS; i++) {
			if (rounds[i] != last[i])
				moved[i] = tenth;
			last[i] = rounds[i];
			ended += last[i] == ~0ul;
			hung += last[i] != ~0ul && tenth - moved[i] > 10 * HANG_S;
		}
		if (hung || ended == THREADS)
			return hung;
		/* Hooks take another path when somebody subscribes. */
		if (tenth % 10 == 5 && omh_release_subscribe(dawdle, NULL))
			omh_release_unsubscribe(dawdle, NULL);
	}
}

/* Those that are promised, that leave the level as it is, and that this machine has and can pin. */
static void choose_routes(void)
{
	const struct route *route;
	struct route_verdict verdict;

	for (size_t i = 0; (route = route_at(i)) && route_count < MAX_ROUTES; i++) {
		if (!route_is_promised(route, start.has_patcher) ||
		    ((start.level == OMH_LEVEL_CLEAR || !start.can_guard) &&
		     (route->way == ROUTE_BY_JIT || route->flags & ROUTE_BLINDS)))
			continue;
		route_try(route, &(struct route_subject){ 0 }, &verdict);
		if (verdict.pinned && verdict.outcome != ROUTE_ABSENT)
			routes[route_count++] = route;
	}
}

static void set_up(void)
{
	size_t length = 2 * (size_t)sysconf(_SC_PAGESIZE);
	char *pages = mmap(NULL, SHARED * length, PROT_READ | PROT_WRITE,
			   MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	pthread_rwlockattr_t attr;

	for (size_t i = 0; i < SHARED; i++) {
		pthread_rwlock_init(&shared[i].contents, NULL);
		shared[i].span = (struct route_span){ pages + i * length, length };
		fill(shared[i].span);
	}
	pthread_rwlockattr_init(&attr);
#ifdef __GLIBC__
	pthread_rwlockattr_setkind_np(&attr, PTHREAD_RWLOCK_PREFER_WRITER_NONRECURSIVE_NP);
#endif
	pthread_rwlock_init(&company, &attr);
}

static int report(unsigned long seconds, unsigned hung, const struct omh_cache_stats *stats)
{
	unsigned long total = 0, taken = 0;

	for (size_t i = 0; i < route_count; i++) {
		total += runs[i];
		taken += runs[i] > 0;
	}
	printf("%s, %d threads, %lu s, seed %u: %lu runs of %lu routes, %lu checks, %lu hits, "
	       "%lu invalidations, %lu evictions\n"
	       "%lu stale hits, %u hangs, %lu errors, %lu registrations, %lu deregistrations\n",
	       start.level == OMH_LEVEL_CLEAR ? "clear" : "guarded", THREADS, seconds, first_seed,
	       total, taken, checks, (unsigned long)stats->hits,
	       (unsigned long)stats->invalidations, (unsigned long)stats->evictions, stale, hung,
	       errors, registrations, deregistrations);
	fflush(stdout);
	return stale || hung || errors || registrations != deregistrations || !total ||
	       !stats->hits;
}

int main(int argc, char **argv)
{
	unsigned long seconds = argc > 1 ? strtoul(argv[1], NULL, 10) : 0;
	struct omh_cache_stats stats = { .size = sizeof(stats) };
	pthread_t threads[THREADS];

	if (!seconds || argc > 3) {
		fputs("usage: soak SECONDS [SEED]\n", stderr);
		return 2;
	}
	first_seed = argc > 2 ? (unsigned)strtoul(argv[2], NULL, 10) : (unsigned)time(NULL);
	start = route_start();
	choose_routes();
	const char *why = route_pins_open();
	const struct omh_registrar counter = { .size = sizeof(counter),
					       .reg = count_reg,
					       .dereg = count_dereg,
					       .context = route_pins_registrar()->context };
	const struct omh_cache_attr attr = { .size = sizeof(attr),
					     .registrar = &counter,
					     .max_regions = MAX_REGIONS,
					     .max_bytes = MAX_BYTES };

	if (why || !route_count) {
		printf("SKIP: the soak needs pinned pages: %s\n", why ? why : "none can be pinned");
		return SKIP;
	}
	if (omh_init() || omh_cache_create(&attr, &cache)) {
		puts(omh_last_error());
		return 1;
	}
	set_up();
	for (size_t i = 0; i < THREADS; i++)
		if (pthread_create(&threads[i], NULL, work, (void *)i))
			return 1;
	unsigned hung = watch(seconds);

	if (hung)
		_exit(report(seconds, hung, &stats));
	for (size_t i = 0; i < THREADS; i++)
		pthread_join(threads[i], NULL);
	omh_release_unsubscribe(dawdle, NULL);
	errors += omh_cache_read_stats(cache, &stats) || omh_cache_destroy(cache) || omh_finalize();
	route_pins_close();
	return report(seconds, 0, &stats);
}
