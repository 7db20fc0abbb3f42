/* Runs the scenarios named on the command line, in order, against one runtime's own cache. */
#include <errno.h>
#include <malloc.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "fake_component.h"
#include "opal_memhooks.h"
#include "stamps.h"

#define COUNT(array) (sizeof(array) / sizeof(*(array)))
#define SIZE ((size_t)256 << 10)
#define ADVICE_DONTNEED_LOCKED 24 /* Linux 5.18 */
#define UNKNOWN_ADVICE 9999

static size_t page;

/* Between spare pages, because Open MPI also drops what merely touches a release. */
static char *map(size_t length)
{
	char *start = mmap(NULL, length + 2 * page, PROT_READ | PROT_WRITE,
			   MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	CHECK(start != MAP_FAILED);
	return start + page;
}

static bool hits(int cache, void *addr, size_t length)
{
	unsigned before = registrations;

	runtime_put(cache, runtime_get(cache, addr, length));
	return registrations == before;
}

/* Without the preload, libfabric's guard declines a range until its thread has swept it. */
static void make_cached(int cache, void *addr, size_t length)
{
	for (int tries = 0; !hits(cache, addr, length); tries++) {
		CHECK(tries < 20000);
		if (tries > 1)
			usleep(1000);
	}
}

/* Each route leaves new pages at the same address, or gives false if this kernel lacks it. */

static bool by_locked_advice(char *buffer)
{
	return madvise(buffer, SIZE, ADVICE_DONTNEED_LOCKED) == 0;
}

static bool by_syscall(char *buffer)
{
	CHECK(syscall(SYS_madvise, buffer, SIZE, MADV_DONTNEED) == 0);
	return true;
}

static bool by_mapping_over(char *buffer)
{
	CHECK(mmap(buffer, SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED,
		   -1, 0) == buffer);
	return true;
}

static bool by_last_page(char *buffer)
{
	CHECK(madvise(buffer + SIZE - page, page, MADV_DONTNEED) == 0);
	return true;
}

static const struct route {
	const char *name;
	bool (*release)(char *buffer);
	bool missed_by_stock;
} routes[] = {
	{ "madvise(MADV_DONTNEED_LOCKED)", by_locked_advice, true },
	{ "syscall(SYS_madvise)", by_syscall, true },
	{ "mmap(MAP_FIXED)", by_mapping_over, false },
	{ "madvise of the last page", by_last_page, false },
};

static void try_routes(bool bridged)
{
	for (const struct route *route = routes; route < routes + COUNT(routes); route++) {
		char *buffer = map(SIZE), *bystander = map(SIZE);
		bool kept;

		make_cached(0, buffer, SIZE);
		make_cached(0, bystander, SIZE);
		CHECK(hits(0, buffer + page + 8, 100));
		if (!route->release(buffer)) {
			printf("%-30s not in this kernel\n", route->name);
			continue;
		}
		kept = hits(0, buffer, SIZE);
		printf("%-30s %s\n", route->name, kept ? "kept (stale)" : "dropped");
		CHECK(kept == (route->missed_by_stock && !bridged));
		CHECK(hits(0, bystander, SIZE));
		make_cached(0, buffer, SIZE);
	}
}

static void stock(void)
{
	try_routes(false);
}

static void bridged(void)
{
	try_routes(true);
}

/* A cache that hears of nothing. */
static void untouched(void)
{
	char *buffer = map(SIZE);

	make_cached(0, buffer, SIZE);
	by_last_page(buffer);
	CHECK(hits(0, buffer, SIZE));
}

/* A thread of ours would keep alive a process whose main thread ends with pthread_exit. */
static void no_thread(void)
{
	struct stat tasks;

	for (int tries = 0; stat("/proc/self/task", &tasks) != 0 || tasks.st_nlink != 3; tries++) {
		CHECK(tries < 5000);
		usleep(1000);
	}
}

static void never_caches(void)
{
	char *buffer = map(SIZE);

	for (int i = 0; i < 10; i++)
		CHECK(!hits(0, buffer, SIZE));
}

/* Events at the base of a registration in use: one for a call that fails, then a real one. */
static void in_use(void)
{
	char *buffer = map(SIZE);
	void *handle = runtime_get(0, buffer, SIZE);

	CHECK(madvise(buffer, SIZE, UNKNOWN_ADVICE) == -1 && errno == EINVAL);
	runtime_put(0, handle);
	make_cached(0, buffer, SIZE);
	handle = runtime_get(0, buffer, SIZE);
	by_syscall(buffer);
	CHECK(!hits(0, buffer, SIZE));
	runtime_put(0, handle);
}

/* That one cache has registered the new pages must not revive the other's entry. */
static void two_caches(void)
{
	char *buffer = map(SIZE);

	for (int round = 0; round < 20; round++) {
		make_cached(0, buffer, SIZE);
		make_cached(1, buffer, SIZE);
		by_syscall(buffer);
		CHECK(!hits(0, buffer, SIZE));
		if (round % 2)
			make_cached(0, buffer, SIZE);
		CHECK(!hits(1, buffer, SIZE));
	}
}

/* A buffer that is released and used again costs one registration, as without a bridge. */
static void reuse(void)
{
	char *buffer = map(SIZE);

	/* A round can cost two, if the thread of libfabric's bridge is at work on the range. */
	for (int round = 0, streak = 0; streak < 20; round++) {
		CHECK(round < 2000);
		CHECK(!hits(0, buffer, SIZE));
		streak = hits(0, buffer, SIZE) ? streak + 1 : 0;
		make_cached(0, buffer, SIZE);
		by_syscall(buffer);
	}
}

/* Far more overlapping ranges than can be watched at once. */
static void growing(void)
{
	char *buffer = map(200 * page);

	for (size_t pages = 1; pages <= 200; pages++)
		make_cached(0, buffer, pages * page);
	by_syscall(buffer);
	CHECK(!hits(0, buffer, page));
}

/* Far more ranges than libfabric's guard remembers, while the first stays in its cache. */
static void many(void)
{
	size_t count = 80000;
	char *first = map(SIZE), *others = map(count * page);

	make_cached(1, first, SIZE);
	for (size_t i = 0; i < count; i++)
		hits(0, others + i * page, page);
	make_cached(0, map(SIZE), SIZE);
	by_syscall(first);
	make_cached(0, first, SIZE);
	CHECK(!hits(1, first, SIZE));
}

/* Exactly one registration each time, also where another cache still holds the old pages. */
static void no_extra(void)
{
	char *buffer = map(SIZE);

	for (int round = 0; round < 100; round++) {
		for (int cache = 0; cache < CACHES; cache++)
			CHECK(!hits(cache, buffer, SIZE) && hits(cache, buffer, SIZE));
		by_syscall(buffer);
	}
}

/* For the counts of the closing line: 10 misses and 40 hits, after 9 releases that stock misses. */
static void counted(void)
{
	char *buffer = map(SIZE);

	for (int use = 0; use < 50; use++) {
		if (use % 5 == 0)
			by_syscall(buffer);
		hits(0, buffer, SIZE);
	}
}

static void release_once(char *buffer)
{
	after_pinning = NULL;
	by_syscall(buffer);
}

/* A release between the pinning of a buffer and its entry in the cache. */
static void raced(void)
{
	char *buffer = map(SIZE);

	after_pinning = release_once;
	CHECK(!hits(0, buffer, SIZE) && !after_pinning && !hits(0, buffer, SIZE));
}

/* More buffers in one page than there can be watches on it. */
static void crowded(void)
{
	char *buffer = map(page);

	for (size_t at = 0; at < page; at += 32)
		hits(0, buffer + at, 16);
	for (size_t at = 0; at < page; at += 32)
		CHECK(hits(0, buffer + at, 16));
	CHECK(syscall(SYS_madvise, buffer, page, MADV_DONTNEED) == 0);
	CHECK(!hits(0, buffer + 64, 16));
}

/* libfabric unpins released memory without waiting for a use of it, or for a full cache. */
static void given_back(void)
{
	char *other = map(SIZE);
	int before;

	make_cached(0, other, SIZE);
	before = pinned;
	for (int round = 0; round < 100; round++) {
		char *buffer = map(SIZE);

		make_cached(0, buffer, SIZE);
		by_syscall(buffer);
	}
	for (int tries = 0; hits(0, other, SIZE) && pinned > before + 2; tries++) {
		CHECK(tries < 20000);
		usleep(1000);
	}
}

/* A file's pages go with no call on their address. */
static void truncated(void)
{
	const int fd = memfd_create("truncated", 0);
	char *buffer;

	CHECK(fd >= 0 && ftruncate(fd, SIZE) == 0);
	buffer = mmap(NULL, SIZE, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	CHECK(buffer != MAP_FAILED);
	for (int round = 0; round < 3; round++) {
		memset(buffer, 1, SIZE);
		CHECK(!hits(0, buffer, SIZE));
		hits(0, buffer, SIZE);
		CHECK(ftruncate(fd, 0) == 0 && ftruncate(fd, SIZE) == 0);
	}
}

/* A release counts wherever it lies in a region, also beyond the bytes that were asked for. */
static void edges(void)
{
	char *buffer = map(200 * page);

	for (size_t at = 0; at < 200; at++) {
		make_cached(0, buffer, 200 * page);
		CHECK(syscall(SYS_madvise, buffer + at * page, page, MADV_DONTNEED) == 0);
		CHECK(!hits(0, buffer, 200 * page));
	}
	buffer = map(page);
	make_cached(0, buffer + 1024, 64);
	omh_release_report(buffer, 1);
	make_cached(0, map(page), page);
	CHECK(syscall(SYS_madvise, buffer, page, MADV_DONTNEED) == 0);
	CHECK(!hits(0, buffer + 1024, 64));
}

/* A freed block keeps its pages. A release that its owner reports afterwards does not. */
static void event_kinds(void)
{
	char *buffer = map(SIZE);

	make_cached(0, buffer, SIZE);
	report(buffer + 16, 64, OMH_EVENT_MALLOC);
	CHECK(hits(0, buffer, SIZE));
	omh_release_report(buffer, 1);
	CHECK(!hits(0, buffer, SIZE));
}

static void outside_libc(void)
{
#ifdef __x86_64__
	char *buffer = map(SIZE);
	long result = SYS_madvise;

	hits(0, buffer, SIZE);
	__asm__ volatile("syscall"
			 : "+a"(result)
			 : "D"(buffer), "S"(SIZE), "d"(MADV_DONTNEED)
			 : "rcx", "r11", "memory");
	CHECK(result == 0 && !hits(0, buffer, SIZE));
#else
	puts("Not tried on this processor: an inline system call.");
#endif
}

/* Races show natively within this many rounds. An emulator is given fewer. */
static int rounds(void)
{
	const char *text = getenv("BRIDGE_ROUNDS");

	return text ? (int)strtol(text, NULL, 10) : 20000;
}

static void *churn(void *arg)
{
	unsigned seed = (unsigned)(uintptr_t)arg;
	char *buffer = map(SIZE), *volatile block;

	for (int round = rounds(); round > 0; round--) {
		int cache = rand_r(&seed) % CACHES;

		make_cached(cache, buffer, SIZE);
		/* Hooks under malloc's locks, while the other threads are inside the runtime. */
		block = malloc((size_t)(rand_r(&seed) % 64 + 1) << 16);
		free(block);
		if (round % 8 == 0)
			malloc_trim(0);
		if (routes[rand_r(&seed) % COUNT(routes)].release(buffer))
			CHECK(!hits(cache, buffer, SIZE));
	}
	return NULL;
}

static void threads(void)
{
	in_threads(churn);
}

static char *shared;

static void *use_or_report(void *arg)
{
	unsigned seed = (unsigned)(uintptr_t)arg;

	for (int round = 5 * rounds(); round > 0; round--) {
		if (rand_r(&seed) % 4)
			hits(0, shared, SIZE);
		else
			CHECK(madvise(shared, SIZE, UNKNOWN_ADVICE) == -1);
	}
	return NULL;
}

/* Events that only a bridge adds, for a buffer that other threads are right to be using. */
static void precautions(void)
{
	shared = map(SIZE);
	in_threads(use_or_report);
	make_cached(0, shared, SIZE);
	by_syscall(shared);
	CHECK(!hits(0, shared, SIZE));
}

static _Atomic unsigned long soak_uses, soak_hits, stale_uses;

static void send_from(const struct stamped *buffer, int cache)
{
	const uint32_t ended = buffer->releases_ended;
	const unsigned before = registrations;
	void *handle = runtime_get(cache, buffer->addr, SIZE);

	stale_uses += runtime_stamp(handle) < ended;
	soak_hits += registrations == before;
	soak_uses++;
	runtime_put(cache, handle);
}

/* Each thread sends from every buffer, and releases its own share of them. */
static void *send_and_release(void *arg)
{
	const size_t self = (uintptr_t)arg - 1;
	unsigned seed = (unsigned)self;

	for (int round = rounds(); round > 0; round--) {
		struct stamped *own =
			&stamped[self + THREADS * (rand_r(&seed) % (STAMPED_BUFFERS / THREADS))];

		for (int i = 0; i < 8; i++)
			send_from(&stamped[rand_r(&seed) % STAMPED_BUFFERS],
				  rand_r(&seed) % CACHES);
		own->releases_begun++;
		if (!routes[rand_r(&seed) % COUNT(routes)].release(own->addr))
			by_syscall(own->addr);
		own->releases_ended++;
	}
	return NULL;
}

/* Releases race with misses and with hits. One that ended before a get began must count for it. */
static void run_soak(void)
{
	for (int i = 0; i < STAMPED_BUFFERS; i++)
		stamped[i].addr = map(SIZE);
	in_threads(send_and_release);
	printf("soak: %lu uses, %lu hits, %lu stale\n", soak_uses, soak_hits, stale_uses);
	CHECK(soak_hits > 0);
}

static void soak(void)
{
	run_soak();
	CHECK(stale_uses == 0);
}

static void stale_soak(void)
{
	run_soak();
	CHECK(stale_uses > 0);
}

static void lose(void)
{
	char *buffer = map(SIZE);

	make_cached(0, buffer, SIZE);
	CHECK(omh_support() & OMH_SUPPORT_RELEASE);
	lose_support();
	CHECK(!(omh_support() & OMH_SUPPORT_RELEASE));
	CHECK(!hits(0, buffer, SIZE));
}

/* The process must end, though a thread of ours remains. */
static void last_thread(void)
{
	pthread_exit(NULL);
}

static const struct scenario {
	const char *name;
	void (*run)(void);
} scenarios[] = {
	{ "stock", stock },
	{ "bridged", bridged },
	{ "untouched", untouched },
	{ "no-thread", no_thread },
	{ "never-caches", never_caches },
	{ "in-use", in_use },
	{ "two-caches", two_caches },
	{ "reuse", reuse },
	{ "growing", growing },
	{ "many", many },
	{ "no-extra", no_extra },
	{ "counted", counted },
	{ "raced", raced },
	{ "crowded", crowded },
	{ "given-back", given_back },
	{ "truncated", truncated },
	{ "soak", soak },
	{ "stale-soak", stale_soak },
	{ "edges", edges },
	{ "event-kinds", event_kinds },
	{ "outside-libc", outside_libc },
	{ "threads", threads },
	{ "precautions", precautions },
	{ "lose", lose },
	{ "last-thread", last_thread },
};

/* Before the scenarios may come "attach", and in their place "no-cache". */
int main(int argc, char **argv)
{
	int next = 1;

	setlinebuf(stdout);
	page = (size_t)sysconf(_SC_PAGESIZE);
	CHECK(argc > 1);
	if (strcmp(argv[next], "attach") == 0) {
		int error = runtime_attach();

		if (error)
			printf("attach: %s: %s\n", strerror(-error), omh_last_error());
		next++;
	}
	CHECK(next < argc);
	if (!runtime_open()) {
		CHECK(strcmp(argv[next], "no-cache") == 0);
		return 0;
	}
	for (; next < argc; next++) {
		size_t i = 0;

		while (strcmp(argv[next], scenarios[i].name) != 0)
			CHECK(++i < COUNT(scenarios));
		scenarios[i].run();
	}
	runtime_close();
	return 0;
}
