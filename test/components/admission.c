/* What interpose and ptmalloc cache on their own, and what they decline. */
#include <dlfcn.h>
#include <errno.h>
#include <malloc.h>
#include <pthread.h>
#include <stdbool.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include "expect.h"
#include "opal_memhooks.h"

#pragma GCC diagnostic ignored "-Wdeprecated-declarations" /* old glibcs have no mallinfo2 */

#define PAGE ((size_t)getpagesize())
#define SLOTS 48

static struct omh_cache *cache;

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

static void start(void)
{
	const struct omh_registrar registrar = { .size = sizeof(registrar),
						 .reg = reg,
						 .dereg = dereg };
	const struct omh_cache_attr attr = { .size = sizeof(attr), .registrar = &registrar };

	EXPECT(!omh_init() && !omh_cache_create(&attr, &cache));
	EXPECT(omh_support() == (OMH_SUPPORT_RELEASE | OMH_SUPPORT_BEFORE | OMH_SUPPORT_ALLOC));
}

static bool hits(uintptr_t address, size_t length)
{
	struct omh_ref *ref;

	if (omh_cache_lookup(cache, (void *)address, length, 0, &ref))
		return false;
	omh_cache_put(cache, ref);
	return true;
}

static bool is_kept(void *addr, size_t length)
{
	struct omh_ref *ref;

	EXPECT(!omh_cache_get(cache, addr, length, 0, &ref));
	omh_cache_put(cache, ref);
	return hits((uintptr_t)addr, length);
}

static char *map(void *addr, size_t length)
{
	char *pages = mmap(addr, length, PROT_READ | PROT_WRITE,
			   MAP_PRIVATE | MAP_ANONYMOUS | (addr ? MAP_FIXED : 0), -1, 0);

	EXPECT(pages != MAP_FAILED);
	return pages;
}

static void memory_from_before_init_is_cached(void)
{
	static char data[100000];
	char *pages = map(NULL, 4 * PAGE), *block = malloc(4 * PAGE);

	start();
	EXPECT(is_kept(pages, 4 * PAGE) && is_kept(block, 4 * PAGE) && is_kept(data, sizeof(data)));
	free(block);
}

static void pages_of_small_blocks_are_declined(void)
{
	static char *blocks[1000];

	start();
	for (size_t i = 0; i < 1000; i++)
		blocks[i] = malloc(PAGE / 16);
	EXPECT(!is_kept(blocks[900], PAGE / 16));
}

static void ignore(void *addr, size_t length, unsigned flags, void *arg)
{
	(void)addr, (void)length, (void)flags, (void)arg;
}

static void a_block_outlives_its_neighbours_in_the_cache(void)
{
	char *blocks[16];

	start();
	EXPECT(!omh_release_subscribe(ignore, NULL));
	for (size_t i = 0; i < 16; i++)
		blocks[i] = malloc(PAGE + 1000);
	EXPECT(is_kept(blocks[12], PAGE + 1000));
	free(blocks[11]);
	free(blocks[13]);
	EXPECT(hits((uintptr_t)blocks[12], PAGE + 1000));
}

static void a_failed_realloc_leaves_its_block_cacheable(void)
{
	volatile size_t vast = SIZE_MAX / 2;
	char *block = malloc(4 * PAGE);

	start();
	EXPECT(!realloc(block, vast) && errno == ENOMEM);
	EXPECT(is_kept(block, 4 * PAGE));
	free(block);
}

struct block {
	char *start;
	size_t length;
};

static bool is_in_use(const struct block *blocks, uintptr_t page)
{
	for (size_t i = 0; i < SLOTS; i++)
		if (blocks[i].length >= PAGE && (uintptr_t)blocks[i].start < page + PAGE &&
		    (uintptr_t)blocks[i].start + blocks[i].length > page)
			return true;
	return false;
}

/* malloc may give back any page that no live block holds, so no such page may hit. */
static void *churn(void *seed)
{
	struct block blocks[SLOTS] = { 0 };

	for (int step = 0; step < 20000; step++) {
		struct block *block = &blocks[rand_r(seed) % SLOTS];
		const uintptr_t old = (uintptr_t)block->start, old_end = old + block->length;
		const size_t size = 1 + (size_t)rand_r(seed) % (PAGE << rand_r(seed) % 8) / 2;
		const int choice = rand_r(seed) % 8;

		if (choice > 1)
			free(block->start);
		block->start = choice < 2    ? realloc(block->start, size)
			       : choice == 2 ? memalign((size_t)64 << size % 12, size)
			       : choice == 3 ? calloc(1, size)
			       : choice == 4 ? malloc(size)
					     : NULL;
		block->length = malloc_usable_size(block->start);
		if (block->start)
			EXPECT(is_kept(block->start, block->length) || size < PAGE);
		if (step % 500 == 0)
			malloc_trim(0);
		for (uintptr_t page = old & -PAGE; page < old_end; page += PAGE)
			EXPECT(is_in_use(blocks, page) || !hits(page, 1));
	}
	return NULL;
}

static void only_pages_of_live_blocks_hit(void)
{
	unsigned seed = 1;
	pthread_t thread;

	start();
	churn(&seed);
	EXPECT(!pthread_create(&thread, NULL, churn, &seed) && !pthread_join(thread, NULL));
}

#define VAST ((size_t)320 << 20) /* too large to grow in place */

static void mappings_stay_cacheable_as_they_change(void)
{
	char *pages = map(NULL, 8 * PAGE);

	start();
	EXPECT(!madvise(pages, 8 * PAGE, MADV_DONTNEED) && is_kept(pages, 8 * PAGE));
	EXPECT(is_kept(map(pages + PAGE, PAGE), PAGE));
	EXPECT(!munmap(pages + 4 * PAGE, 4 * PAGE) && is_kept(map(pages + 4 * PAGE, PAGE), PAGE));
	EXPECT(mremap(pages, 5 * PAGE, 8 * PAGE, MREMAP_MAYMOVE) == pages);
	EXPECT(is_kept(pages, 8 * PAGE));
	pages = mremap(pages, 8 * PAGE, VAST, MREMAP_MAYMOVE);
	EXPECT(pages != MAP_FAILED && is_kept(pages, VAST));
}

/* As libc maps for itself, unseen. */
static char *map_unseen(void *addr, size_t length)
{
	void *(*libc_mmap)(void *, size_t, int, int, int, off_t) =
		dlsym(dlopen("libc.so.6", RTLD_LAZY), "mmap");

	EXPECT(libc_mmap(addr, length, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) ==
	       addr);
	return addr;
}

static void what_libc_maps_is_declined_even_if_overlaid(void)
{
	char *pages;

	start();
	pages = map(NULL, 4 * PAGE);
	EXPECT(!munmap(pages, 4 * PAGE));
	map_unseen(pages, 4 * PAGE);
	EXPECT(!is_kept(pages, PAGE) && !is_kept(map(pages + PAGE, PAGE), PAGE));
}

static void stacks_are_dropped_and_declined(void)
{
	char *stack = map(NULL, 1 << 20);
	pthread_attr_t attr;

	start();
	EXPECT(is_kept(stack, PAGE));
	EXPECT(!pthread_attr_init(&attr) && !pthread_attr_setstack(&attr, stack, 1 << 20));
	EXPECT(!is_kept(stack, PAGE));
	stack = mmap(NULL, PAGE, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS | MAP_STACK, -1, 0);
	EXPECT(stack != MAP_FAILED && !is_kept(stack, PAGE));
}

static char *withheld;

static void decline_the_hole(void)
{
	EXPECT(!is_kept(map_unseen(withheld, PAGE), PAGE));
}

static void a_child_forgets_what_it_did_not_inherit(void)
{
	start();
	withheld = map(NULL, PAGE);
	EXPECT(!madvise(withheld, PAGE, MADV_DONTFORK) && !RUN(decline_the_hole));
	EXPECT(is_kept(withheld, PAGE));
}

static void a_vast_reservation_is_declined_and_costs_nothing(void)
{
	const size_t vast = PAGE << 28;
	char *pages = mmap(NULL, vast, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	start();
	EXPECT(pages == MAP_FAILED || !is_kept(pages, PAGE));
	EXPECT(is_kept(map(NULL, PAGE), PAGE));
}

static void deep_binding_stops_the_caching(void)
{
	char *pages = map(NULL, PAGE);

	start();
	EXPECT(is_kept(pages, PAGE) && dlopen("libm.so.6", RTLD_LAZY | RTLD_DEEPBIND));
	EXPECT(!is_kept(pages, PAGE) && !(omh_support() & OMH_SUPPORT_RELEASE));
}

static void deep_binding_before_init_is_remembered(void)
{
	EXPECT(dlopen("libm.so.6", RTLD_LAZY | RTLD_DEEPBIND) && !omh_init());
	EXPECT(!(omh_support() & OMH_SUPPORT_RELEASE));
}

static void the_mmap_threshold_is_left_alone(void)
{
	int mapped;
	void *block;

	start();
	mapped = mallinfo().hblks;
	/* The threshold starts at 128 KiB, but a heap that grows by huge pages has MiBs to spare.
	 */
	block = malloc(6 << 20);
	EXPECT(mallinfo().hblks == mapped + 1);
	free(block);
	block = malloc(5 << 20);
	EXPECT(mallinfo().hblks == mapped); /* it still adapts, which mallopt would end */
	free(block);
}

#define FAILS(call, error) (errno = 0, (long)(call) == -1 && errno == (error))

static void calls_keep_their_results_and_errno(void)
{
	char *pages = map(NULL, 2 * PAGE);
	void *block = pages;

	start();
	EXPECT(FAILS(munmap(pages + 1, PAGE), EINVAL) && FAILS(munmap(NULL, 0), EINVAL));
	EXPECT(FAILS(mmap(NULL, 0, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), EINVAL));
	EXPECT(FAILS(madvise(pages, PAGE, -1), EINVAL) && FAILS(sbrk(INTPTR_MAX / 2), ENOMEM));
	EXPECT(FAILS(syscall(SYS_munmap, pages + 1, PAGE), EINVAL));
	EXPECT(FAILS(syscall(SYS_close, -1), EBADF) && syscall(SYS_getpid) == getpid());
	errno = EDOM;
	EXPECT(posix_madvise(pages + 1, PAGE, POSIX_MADV_NORMAL) == EINVAL);
	EXPECT(posix_memalign(&block, 3, 2 * PAGE) == EINVAL && block == pages);
	pages[0] = 7;
	EXPECT(is_kept(pages, PAGE) && !posix_madvise(pages, PAGE, POSIX_MADV_DONTNEED));
	EXPECT(pages[0] == 7 && hits((uintptr_t)pages, PAGE));
	EXPECT(mremap(pages, PAGE, PAGE, MREMAP_MAYMOVE | MREMAP_FIXED, pages + PAGE) ==
	       pages + PAGE);
	EXPECT(pages[PAGE] == 7 && !munmap(pages + PAGE, PAGE) && errno == EDOM);
}

int main(void)
{
	return RUN(memory_from_before_init_is_cached) | RUN(pages_of_small_blocks_are_declined) |
	       RUN(a_block_outlives_its_neighbours_in_the_cache) |
	       RUN(a_failed_realloc_leaves_its_block_cacheable) |
	       RUN(only_pages_of_live_blocks_hit) | RUN(mappings_stay_cacheable_as_they_change) |
	       RUN(what_libc_maps_is_declined_even_if_overlaid) |
	       RUN(stacks_are_dropped_and_declined) | RUN(a_child_forgets_what_it_did_not_inherit) |
	       RUN(a_vast_reservation_is_declined_and_costs_nothing) |
	       RUN(deep_binding_stops_the_caching) | RUN(deep_binding_before_init_is_remembered) |
	       RUN(the_mmap_threshold_is_left_alone) | RUN(calls_keep_their_results_and_errno);
}
