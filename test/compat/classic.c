/* What programs written for the classic hooks rely on. Plain counters, as theirs were. */
#include "ompi_config.h"

#include <errno.h>
#include <pthread.h>
#include <stdio_ext.h>
#include <sys/mman.h>

#include "ompi/constants.h"
#include "ompi/include/constants.h"
#include "opal/memory/memory.h"
#include "opal/memoryhooks/memory.h"
#include "opal/runtime/opal.h"

#include "../components/expect.h"

#define BIG (10 << 20)
#define EVERYTHING                                                                                 \
	(OPAL_MEMORY_FREE_SUPPORT | OPAL_MEMORY_MALLOC_SUPPORT | OPAL_MEMORY_MMAP_SUPPORT)
/* How many callbacks a statement gives. */
#define CALLS(counter, statement) ((counter) = 0, (void)(statement), (counter))

static int releases, allocations;
static size_t last_buf, last_length;
static bool last_from_alloc;

static void old_handler(void *buf, size_t length, void *data)
{
	printf("%zu bytes at %p go\n", length, buf);
	EXPECT(data == &last_buf);
	releases++;
	last_buf = (size_t)buf;
	last_length = length;
}

static void on_release(void *buf, size_t length, void *data, bool from_alloc)
{
	old_handler(buf, length, data);
	last_from_alloc = from_alloc;
	errno = EDOM;
}

static void on_alloc(void *buf, size_t length, void *data, bool from_alloc)
{
	(void)buf, (void)data;
	allocations++;
	last_length = length;
	last_from_alloc = from_alloc;
}

static void *map_page(int flags)
{
	return mmap(NULL, 4096, PROT_READ, flags, -1, 0);
}

static void expect_exact_counts(void)
{
	void *block, *blocker;

	/* glibc maps the first block, and takes the later ones from the heap, which it trims. */
	for (int round = 0; round < 3; round++) {
		const size_t start = (size_t)(block = malloc(BIG));

		EXPECT(CALLS(releases, free(block)) == 1);
		EXPECT(last_buf == start && last_length >= BIG);
	}
	block = malloc(BIG);
	blocker = malloc(BIG);
	EXPECT(CALLS(releases, block = realloc(block, 4 * BIG)) == 1);
	EXPECT(CALLS(releases, free(block)) == 1 && CALLS(releases, free(blocker)) == 1);
	EXPECT(CALLS(releases, munmap(NULL, 0)) == 1 && errno == EINVAL);
	block = map_page(MAP_PRIVATE | MAP_ANONYMOUS);
	EXPECT(CALLS(releases, munmap(block, 4096)) == 1 && last_buf == (size_t)block);
}

static void the_2005_calls_count_exactly(void)
{
	EXPECT(opal_init() == OMPI_SUCCESS && opal_mem_free_is_supported());
	EXPECT(__fbufsize(stdout) > 0);
	EXPECT(opal_mem_free_register_handler(old_handler, &last_buf) == OMPI_SUCCESS);
	EXPECT(opal_mem_free_register_handler(old_handler, NULL) == OMPI_EXISTS);
	expect_exact_counts();
	EXPECT(opal_mem_free_unregister_handler(old_handler) == OMPI_SUCCESS);
	EXPECT(opal_mem_free_unregister_handler(old_handler) == OMPI_ERR_NOT_FOUND);
	EXPECT(CALLS(releases, free(malloc(BIG))) == 0 && opal_finalize() == OMPI_SUCCESS);
}

static void start(void)
{
	EXPECT(opal_init() == OPAL_SUCCESS && opal_mem_hooks_support_level() == EVERYTHING);
	EXPECT(opal_mem_hooks_register_release(on_release, &last_buf) == OPAL_SUCCESS);
	EXPECT(opal_mem_hooks_register_alloc(on_alloc, NULL) == OPAL_SUCCESS);
}

static void the_later_calls_count_exactly(void)
{
	void *block;

	start();
	expect_exact_counts();
	EXPECT(!last_from_alloc);
	EXPECT(CALLS(allocations, block = malloc(10 * BIG)) == 1 && last_from_alloc);
	EXPECT(CALLS(releases, free(block)) == 1 && last_from_alloc);
	EXPECT(CALLS(allocations, map_page(MAP_PRIVATE | MAP_ANONYMOUS)) == 1 && !last_from_alloc);
	EXPECT(CALLS(allocations, block = map_page(MAP_ANONYMOUS)) == 1 && block == MAP_FAILED);
	EXPECT(opal_mem_hooks_unregister_alloc(on_alloc) == OPAL_SUCCESS);
	EXPECT(opal_mem_hooks_unregister_alloc(on_release) == OPAL_ERR_NOT_FOUND);
	EXPECT(CALLS(allocations, free(malloc(BIG))) == 0);
}

static void the_last_finalize_drops_the_handlers(void)
{
	start();
	EXPECT(opal_mem_hooks_init() == OPAL_SUCCESS && opal_mem_free_init() == OPAL_SUCCESS);
	EXPECT(!opal_mem_hooks_finalize() && !opal_mem_free_finalize());
	EXPECT(CALLS(releases, free(malloc(1))) == 1 && opal_finalize() == OPAL_SUCCESS);
	EXPECT(CALLS(releases, (free(malloc(1)), munmap(NULL, 0))) == 0);
	EXPECT(opal_finalize() == OPAL_ERROR && !opal_mem_hooks_support_level());
	start();
	EXPECT(CALLS(releases, free(malloc(1))) == 1);
}

static void allocate_and_leave(void *buf, size_t length, void *data, bool from_alloc)
{
	(void)buf, (void)length, (void)data, (void)from_alloc;
	releases += 100;
	EXPECT(opal_mem_hooks_unregister_release(allocate_and_leave) == OPAL_SUCCESS);
	/* Too big for the thread's cache, so it takes the lock that a trim holds. */
	last_buf = (size_t)malloc(5000);
	EXPECT(last_buf && opal_finalize() == OPAL_ERROR);
}

static void *idle(void *unused)
{
	return unused;
}

static void a_callback_may_allocate_and_unregister(void)
{
	pthread_t thread;

	/* malloc takes no lock until there has been a second thread. */
	EXPECT(!pthread_create(&thread, NULL, idle, NULL) && !pthread_join(thread, NULL));
	EXPECT(!opal_init() && !opal_mem_hooks_register_release(allocate_and_leave, NULL));
	EXPECT(CALLS(releases, free(malloc(BIG))) == 100 && CALLS(releases, free(malloc(1))) == 0);
}

static void without_hooks_a_program_can_be_its_own_source(void)
{
	EXPECT(!setenv("OMH_MEMORY", "none", 1) && opal_init() == OPAL_SUCCESS);
	EXPECT(!opal_mem_free_is_supported() && !opal_mem_hooks_support_level());
	EXPECT(opal_mem_free_register_handler(old_handler, NULL) == OMPI_ERR_NOT_SUPPORTED);
	opal_mem_free_set_free_support(1);
	EXPECT(opal_mem_free_register_handler(old_handler, &last_buf) == OMPI_SUCCESS);
	EXPECT(opal_mem_hooks_register_alloc(on_alloc, NULL) == OPAL_ERR_NOT_SUPPORTED);
	EXPECT(CALLS(releases, opal_mem_free_release_hook(&releases, 3)) == 1 && last_length == 3);
	opal_mem_hooks_set_support(EVERYTHING);
	EXPECT(opal_mem_hooks_register_alloc(on_alloc, NULL) == OPAL_SUCCESS);
	EXPECT(CALLS(allocations, opal_mem_hooks_alloc_hook(NULL, 5, true)) == 1 &&
	       last_from_alloc);
	EXPECT(CALLS(releases, opal_mem_hooks_release_hook(NULL, 0, false)) == 1);
}

static void bad_input_is_refused(void)
{
	EXPECT(!setenv("OMH_MEMORY", "no such thing", 1) && opal_init() == OPAL_ERROR);
	EXPECT(opal_mem_hooks_register_release(on_release, NULL) == OPAL_ERR_NOT_SUPPORTED);
	EXPECT(!unsetenv("OMH_MEMORY") && opal_init() == OPAL_SUCCESS);
	EXPECT(opal_mem_hooks_register_release(NULL, NULL) == OPAL_ERROR);
	EXPECT(opal_mem_hooks_unregister_release(NULL) == OPAL_ERR_NOT_FOUND);
	/* Never called: nothing allocates before the process ends. */
	for (size_t i = 1; i <= 65; i++)
		EXPECT(opal_mem_hooks_register_alloc((opal_mem_hooks_callback_fn_t *)i, NULL) ==
		       (i <= 64 ? OPAL_SUCCESS : OPAL_ERR_OUT_OF_RESOURCE));
}

int main(void)
{
	EXPECT(OPAL_ERROR == -1 && OPAL_ERR_OUT_OF_RESOURCE == -2 && OPAL_ERR_NOT_SUPPORTED == -8);
	EXPECT(OPAL_ERR_NOT_FOUND == -13 && OPAL_EXISTS == -14 && EVERYTHING == 11);
	return RUN(the_2005_calls_count_exactly) | RUN(the_later_calls_count_exactly) |
	       RUN(the_last_finalize_drops_the_handlers) |
	       RUN(a_callback_may_allocate_and_unregister) |
	       RUN(without_hooks_a_program_can_be_its_own_source) | RUN(bad_input_is_refused);
}
