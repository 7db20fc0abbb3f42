/* omh-functionality: every rank runs every check, and rank 0 prints one table. */
#include "config.h"

#include <errno.h>
#include <mpi.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "opal_memhooks.h"
#ifdef WITH_URING
#include "opal_memhooks_uring.h"
#endif

enum {
	BIG = 64 << 20,	   /* above the highest mmap threshold that glibc chooses */
	SMALL = 128 << 10, /* a node's ranks share one locked-memory limit */
	MAX_EVENTS = 1024,
};

/* Worst last. The table shows the worst rank's note. */
enum verdict {
	PASS,
	UNPINNED,
	SKIP,
	FAIL,
};

static char note[256];

static struct event {
	uintptr_t start;
	size_t length;
	unsigned flags;
} events[MAX_EVENTS];
static atomic_size_t event_count;

__attribute__((format(printf, 2, 3))) static enum verdict say(enum verdict verdict,
							      const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(note, sizeof(note), format, arguments);
	va_end(arguments);
	return verdict;
}

static enum verdict refused(void)
{
	return say(FAIL, "%s", omh_last_error());
}

static enum verdict no_memory(void)
{
	return say(FAIL, "there is no memory for the check (see ulimit -v)");
}

static char *map(void *hint)
{
	void *pages = mmap(hint, SMALL, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANON, -1, 0);

	return pages == MAP_FAILED ? NULL : pages;
}

/* ---- Events ---- */

/* Hook context, in any thread: read the events only after unsubscribing. */
static void record(void *addr, size_t length, unsigned flags, void *arg)
{
	size_t slot = event_count++;

	(void)arg;
	if (slot < MAX_EVENTS)
		events[slot] = (struct event){ (uintptr_t)addr, length, flags };
}

static bool was_reported(uintptr_t address, unsigned without)
{
	for (size_t i = 0; i < event_count && i < MAX_EVENTS; i++)
		if (address - events[i].start < events[i].length && !(events[i].flags & without))
			return true;
	return false;
}

static bool is_resident(uintptr_t address)
{
	unsigned char resident = 0;
	uintptr_t page = (uintptr_t)sysconf(_SC_PAGESIZE);

	return !mincore((void *)(address & -page), 1, (void *)&resident) && resident & 1;
}

/* Each releases the block, and returns what is left to free. */
static void *by_munmap(void *block)
{
	munmap(block, SMALL);
	return NULL;
}

static void *by_free(void *block)
{
	free(block);
	return NULL;
}

static void *by_shrinking(void *block)
{
	void *resized = realloc(block, BIG / 8);

	return resized ? resized : block;
}

static void *by_growing(void *block)
{
	void *resized = realloc(block, 4 * BIG);

	return resized ? resized : block;
}

static enum verdict check_release(char *block, size_t size, void *(*release)(void *))
{
	if (!block)
		return no_memory();
	/* Volatile, because the address is used after the block has gone, as a number only. */
	volatile uintptr_t middle = (uintptr_t)block + size / 2;

	*(volatile char *)middle = 1;
	event_count = 0;
	int error = omh_release_subscribe(record, NULL);
	void *rest = release(block);
	bool kept = is_resident(middle);

	if (!error)
		error = omh_release_unsubscribe(record, NULL);
	free(rest);
	if (error)
		return refused();
	if (was_reported(middle, OMH_EVENT_MALLOC | OMH_EVENT_LATE))
		return say(PASS, "reported before the pages went");
	if (was_reported(middle, OMH_EVENT_MALLOC))
		return say(omh_support() & OMH_SUPPORT_BEFORE ? FAIL : PASS,
			   "reported after the pages went");
	if (kept && release != by_munmap)
		return say(SKIP, "the allocator kept the pages");
	return say(FAIL, "the pages went and nothing was reported");
}

static enum verdict check_free(void)
{
	return check_release(malloc(BIG), BIG, by_free);
}

static enum verdict check_munmap(void)
{
	return check_release(map(NULL), SMALL, by_munmap);
}

static enum verdict check_shrinking(void)
{
	return check_release(malloc(BIG), BIG, by_shrinking);
}

static enum verdict check_growing(void)
{
	return check_release(malloc(BIG), BIG, by_growing);
}

static enum verdict check_allocation(void)
{
	if (!(omh_support() & OMH_SUPPORT_ALLOC))
		return say(SKIP, "no active component reports allocations");
	event_count = 0;
	if (omh_alloc_subscribe(record, NULL))
		return refused();
	char *pages = map(NULL);
	int error = omh_alloc_unsubscribe(record, NULL);

	if (!pages)
		return no_memory();
	bool seen =
		was_reported((uintptr_t)pages, 0) && was_reported((uintptr_t)pages + SMALL - 1, 0);

	munmap(pages, SMALL);
	if (error)
		return refused();
	return seen ? say(PASS, "a new mapping was reported")
		    : say(FAIL, "a new mapping was not reported");
}

static enum verdict check_unsubscribing(void)
{
	if (check_munmap() == FAIL)
		return say(FAIL, "a subscriber gets no events to begin with");
	char *pages = map(NULL);

	if (!pages)
		return no_memory();
	event_count = 0;
	munmap(pages, SMALL);
	if (event_count)
		return say(FAIL, "%zu events came after unsubscribing", (size_t)event_count);
	if (omh_release_unsubscribe(record, NULL) != -ENOENT)
		return say(FAIL, "unsubscribing twice was not refused");
	return say(PASS, "no event came afterwards");
}

/* ---- The cache ---- */

/* A registrar, and what the pages behind one of its keys hold. */
struct judge {
	const struct omh_registrar *registrar;
	int (*peek)(void *context, void *key, const void *addr, size_t length, void *copy);
	void *context;
};

/* Stands in for pinned pages: the key is a copy of what they held. */
static int copy_reg(void *context, void *addr, size_t length, unsigned access, void **key)
{
	(void)context, (void)access;
	*key = malloc(length);
	if (!*key)
		return -ENOMEM;
	memcpy(*key, addr, length);
	return 0;
}

static void copy_dereg(void *context, void *key)
{
	(void)context;
	free(key);
}

static int copy_peek(void *context, void *key, const void *addr, size_t length, void *copy)
{
	(void)context, (void)addr;
	memcpy(copy, key, length);
	return 0;
}

/* Uses the pages twice, as a transport does. */
static enum verdict use(const struct judge *judge, struct omh_cache *cache, char *pages, int fill)
{
	static char copy[SMALL];
	struct omh_cache_stats stats = { .size = sizeof(stats) };
	struct omh_ref *ref;

	memset(pages, fill, SMALL);
	for (int i = 0; i < 2; i++) {
		if (omh_cache_read_stats(cache, &stats) ||
		    omh_cache_get(cache, pages, SMALL, OMH_ACCESS_LOCAL_WRITE, &ref))
			return refused();
		int error = judge->peek(judge->context, omh_ref_key(ref), pages, SMALL, copy);

		omh_cache_put(cache, ref);
		if (error)
			return refused();
		if (memcmp(copy, pages, SMALL) != 0)
			return say(FAIL, "STALE: the cache gave a registration of released pages");
	}
	uint64_t hits = stats.hits;

	if (omh_cache_read_stats(cache, &stats))
		return refused();
	return stats.hits > hits ? PASS : say(FAIL, "nothing is cached: every use registers");
}

static enum verdict reuse_address(const struct judge *judge)
{
	const struct omh_cache_attr attr = { .size = sizeof(attr), .registrar = judge->registrar };
	struct omh_cache *cache;
	enum verdict verdict = PASS;
	uintptr_t last = 0;
	int reuses = 0;

	if (omh_cache_create(&attr, &cache))
		return refused();
	for (int round = 1; round <= 8 && verdict == PASS; round++) {
		char *pages = map((void *)last);

		if (!pages) {
			verdict = no_memory();
			break;
		}
		reuses += (uintptr_t)pages == last;
		last = (uintptr_t)pages;
		verdict = use(judge, cache, pages, round);
		munmap(pages, SMALL);
	}
	if (omh_cache_destroy(cache))
		return refused();
	return verdict == PASS && !reuses ? say(SKIP, "no address was reused") : verdict;
}

static enum verdict check_cache_unpinned(const char *why)
{
	static const struct omh_registrar copier = { .size = sizeof(copier),
						     .reg = copy_reg,
						     .dereg = copy_dereg };
	char reason[sizeof(note)];

	snprintf(reason, sizeof(reason), "%s", why);
	enum verdict verdict = reuse_address(&(struct judge){ &copier, copy_peek, NULL });

	return verdict == PASS ? say(UNPINNED, "fresh, but pages were not pinned: %s", reason)
			       : verdict;
}

#ifdef WITH_URING
static int uring_peek(void *context, void *key, const void *addr, size_t length, void *copy)
{
	return omh_uring_peek(context, key, addr, length, copy);
}

static enum verdict check_cache(void)
{
	static _Alignas(65536) char trial[SMALL];
	struct omh_uring *uring;
	enum verdict verdict;
	void *key;

	if (omh_uring_open(&uring))
		return check_cache_unpinned(omh_last_error());
	const struct omh_registrar *pinner = omh_uring_registrar(uring);

	if (pinner->reg(pinner->context, trial, SMALL, OMH_ACCESS_LOCAL_WRITE, &key)) {
		verdict = check_cache_unpinned(omh_last_error());
	} else {
		pinner->dereg(pinner->context, key);
		say(PASS, "fresh, read back through pinned pages");
		verdict = reuse_address(&(struct judge){ pinner, uring_peek, uring });
	}
	omh_uring_close(uring);
	return verdict;
}
#else
static enum verdict check_cache(void)
{
	return check_cache_unpinned("this build has no io_uring registrar");
}
#endif

/* ---- The run ---- */

static bool initialized;

static enum verdict check_components(void)
{
	struct omh_component_info info = { .size = sizeof(info) };
	const char *choice = getenv("OMH_MEMORY");
	char names[128] = "";
	size_t used = 0;

	if (omh_init())
		return refused();
	initialized = true;
	for (size_t i = 0; !omh_component_read(i, &info) && used < sizeof(names); i++)
		if (info.active)
			used += (size_t)snprintf(names + used, sizeof(names) - used, "%s%s",
						 used ? ", " : "", info.name);
	if (omh_support() & OMH_SUPPORT_RELEASE)
		return say(PASS, "%s", names);
	return say(FAIL, "no memory component sees every release%s%s (omh info says why)",
		   choice ? " with OMH_MEMORY=" : "", choice ? choice : "");
}

static const struct {
	const char *name;
	enum verdict (*run)(void);
} checks[] = {
	{ "components", check_components },
	{ "big free", check_free },
	{ "munmap", check_munmap },
	{ "realloc, shrinking", check_shrinking },
	{ "realloc, moving", check_growing },
	{ "allocation events", check_allocation },
	{ "unsubscribing", check_unsubscribing },
	{ "cache invalidation", check_cache },
};

/* Collective. Whether no rank failed. */
static bool print_row(const char *name, enum verdict verdict, int rank, int ranks)
{
	static const char *const words[] = { "pass", "pass", "skip", "FAIL" };
	char host[MPI_MAX_PROCESSOR_NAME], text[sizeof(host) + sizeof(note) + 32];
	int mine[2] = { (int)verdict, rank }, worst[2], length, passed = verdict < SKIP, passes;

	MPI_Allreduce(mine, worst, 1, MPI_2INT, MPI_MAXLOC, MPI_COMM_WORLD);
	MPI_Reduce(&passed, &passes, 1, MPI_INT, MPI_SUM, 0, MPI_COMM_WORLD);
	MPI_Get_processor_name(host, &length);
	if (verdict == PASS)
		snprintf(text, sizeof(text), "%s", note);
	else
		snprintf(text, sizeof(text), "rank %d on %s: %s", rank, host, note);
	MPI_Bcast(text, sizeof(text), MPI_CHAR, worst[1], MPI_COMM_WORLD);
	if (rank == 0) {
		printf("%-20s %-6s %6d/%-6d %s\n", name, words[worst[0]], passes, ranks, text);
		fflush(stdout);
	}
	return worst[0] != FAIL;
}

static int answer_option(const char *option)
{
	bool help = !strcmp(option, "--help") || !strcmp(option, "-h");

	if (!strcmp(option, "--version"))
		return puts("omh-functionality " PACKAGE_VERSION) < 0;
	if (!help)
		fprintf(stderr, "omh-functionality: unknown argument %s\n", option);
	fputs("usage: mpirun -np RANKS omh-functionality\n"
	      "Checks the memory hooks and the registration cache on every rank.\n",
	      help ? stdout : stderr);
	return help ? 0 : 2;
}

int main(int argc, char **argv)
{
	const size_t count = sizeof(checks) / sizeof(*checks);
	size_t failures = 0;
	int rank, ranks;

	if (argc > 1)
		return answer_option(argv[1]);
	/* MPI first, so that its own hooks are in place, as they are for a transport. */
	MPI_Init(&argc, &argv);
	MPI_Comm_rank(MPI_COMM_WORLD, &rank);
	MPI_Comm_size(MPI_COMM_WORLD, &ranks);
	if (rank == 0)
		printf("%-20s %-6s %-13s %s\n", "check", "result", "ranks passed", "detail");
	for (size_t i = 0; i < count; i++) {
		enum verdict verdict =
			i == 0 || initialized ? checks[i].run() : say(SKIP, "omh_init failed");

		failures += !print_row(checks[i].name, verdict, rank, ranks);
	}
	if (rank == 0 && failures)
		printf("FAILED: %zu of %zu checks\n", failures, count);
	else if (rank == 0)
		printf("PASSED on %d rank%s\n", ranks, ranks == 1 ? "" : "s");
	fflush(stdout);
	if (initialized)
		omh_finalize();
	/* The launcher ends the job at the first bad exit, so let rank 0 finish printing. */
	MPI_Barrier(MPI_COMM_WORLD);
	MPI_Finalize();
	return failures != 0;
}
