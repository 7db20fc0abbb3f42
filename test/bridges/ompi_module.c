/*
 * What a transport may expect of a grdma module, as the cases named on the command line. Those that
 * stock grdma passes too show that the expectation is Open MPI's, and not merely ours.
 */
#include <mpi.h>
#include <opal/mca/rcache/base/base.h>
#include <opal/memoryhooks/memory.h>
#include <opal/runtime/opal_progress.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "fake_component.h"
#include "opal_memhooks.h"
#include "runtime.h"

#define COUNT(array) (sizeof(array) / sizeof(*(array)))
#define SIZE ((size_t)128 << 10)
#define ROOM 1024 /* for a registration of any version */
#define DEVICE_MEMORY 0x8
#define ANY MCA_RCACHE_ACCESS_ANY

typedef mca_rcache_base_registration_t registration;

static mca_rcache_base_module_t *rcache;
static atomic_int made, live, foreign_unpins;
static int limit = INT32_MAX, refusal = OPAL_ERR_OUT_OF_RESOURCE;
static pthread_t main_thread;
static size_t page;

/* As btl/uct and knem read them. This file may be built from 4.1's headers and run in 5.0. */
static int32_t rights_of(const registration *reg)
{
	size_t id_size = mca_rcache_base_registration_t_class.cls_sizeof - sizeof(*reg);

	return *(const int32_t *)((const char *)&reg->access_flags + id_size);
}

static int pin(void *data, void *base, size_t size, registration *reg)
{
	CHECK(data == &rcache && reg->base == base && reg->bound == reg->base + size - 1);
	if (live >= limit)
		return refusal;
	/* All of the room that was asked for is the transport's. */
	memset((char *)reg + ROOM / 2, 0xff, ROOM / 2);
	made++;
	live++;
	return OPAL_SUCCESS;
}

static int unpin(void *data, registration *reg)
{
	CHECK(data == &rcache && ((const unsigned char *)reg)[ROOM - 1] == 0xff);
	foreign_unpins += !pthread_equal(pthread_self(), main_thread);
	live--;
	return OPAL_SUCCESS;
}

static char *map(void)
{
	char *start = mmap(NULL, SIZE + 2 * page, PROT_READ | PROT_WRITE,
			   MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	CHECK(start != MAP_FAILED);
	return start + page;
}

static registration *get(char *buffer, uint32_t flags, int32_t rights)
{
	registration *reg;

	CHECK(rcache->rcache_register(rcache, buffer, SIZE, flags, rights, &reg) == OPAL_SUCCESS);
	CHECK(reg->base <= (unsigned char *)buffer &&
	      reg->bound >= (unsigned char *)buffer + SIZE - 1);
	CHECK((rights_of(reg) & rights) == rights);
	return reg;
}

static void put(registration *reg)
{
	CHECK(rcache->rcache_deregister(rcache, reg) == OPAL_SUCCESS);
}

static bool hits(char *buffer, uint32_t flags, int32_t rights)
{
	int before = made;

	put(get(buffer, flags, rights));
	return made == before;
}

static void rights(void)
{
	for (int32_t right = 1; right & ANY; right <<= 1) {
		char *buffer = map();
		registration *reg = get(buffer, 0, right);

		CHECK(rights_of(reg) == right);
		put(reg);
		CHECK(hits(buffer, 0, right) && !hits(buffer, 0, ANY) && hits(buffer, 0, right));
	}
}

static void own_registration(uint32_t flag)
{
	char *buffer = map();
	registration *cached = get(buffer, 0, ANY), *own = get(buffer, flag, ANY);

	CHECK(own != cached && (own->flags & flag) && own->rcache == rcache);
	put(cached);
	put(own);
	CHECK(live == 1 && hits(buffer, 0, ANY));
}

static void bypass(void)
{
	own_registration(MCA_RCACHE_FLAGS_CACHE_BYPASS);
}

static void persist(void)
{
	own_registration(MCA_RCACHE_FLAGS_PERSIST);
}

static void ordered(void)
{
	own_registration(MCA_RCACHE_FLAGS_SO_MEM);
}

static void evict(void)
{
	registration *held = get(map(), 0, ANY);

	for (int i = 0; i < 3; i++)
		put(get(map(), 0, ANY));
	for (int left = 3; left > 0; left--)
		CHECK(rcache->rcache_evict(rcache) && live == left);
	CHECK(!rcache->rcache_evict(rcache) && live == 1);
	put(held);
}

static void shortage(void)
{
	registration *held[2], *reg;

	limit = 2;
	for (int i = 0; i < 10; i++)
		put(get(map(), 0, ANY));
	held[0] = get(map(), 0, ANY);
	held[1] = get(map(), MCA_RCACHE_FLAGS_CACHE_BYPASS, ANY);
	CHECK(rcache->rcache_register(rcache, map(), SIZE, 0, ANY, &reg) == refusal && !reg);
	put(held[0]);
	put(held[1]);
}

static void failure(void)
{
	char *buffer = map();
	registration *reg;

	put(get(buffer, 0, ANY));
	limit = 0;
	refusal = OPAL_ERROR;
	CHECK(rcache->rcache_register(rcache, map(), SIZE, 0, ANY, &reg) == OPAL_ERROR && !reg);
	CHECK(hits(buffer, 0, ANY));
}

static void empty(void)
{
	registration *reg;

	CHECK(rcache->rcache_register(rcache, map() + 8, 0, 0, ANY, &reg) == OPAL_SUCCESS);
	put(reg);
}

static void find(void)
{
	char *buffer = map();
	registration *held = get(buffer, 0, ANY), *found;

	CHECK(rcache->rcache_find(rcache, buffer, page, &found) == OPAL_SUCCESS && found == held);
	put(found);
	put(held);
	CHECK(rcache->rcache_find(rcache, map(), page, &found) == OPAL_SUCCESS && !found);
}

/* With bypass, stock grdma asks no accelerator about the buffer. Each kind evicts the other. */
static void device(void)
{
	registration *reg;

	limit = 1;
	put(get(map(), 0, ANY));
	reg = get(map(), DEVICE_MEMORY | MCA_RCACHE_FLAGS_CACHE_BYPASS, ANY);
	CHECK(reg->rcache != rcache && (reg->flags & DEVICE_MEMORY));
	put(reg);
	CHECK(live == 0);
}

/* Only in a 4.1 with no GPU support, which caches a device buffer like any other. */
static void cached_device(void)
{
	char *buffer = map();

	limit = 1;
	CHECK(!hits(buffer, DEVICE_MEMORY, ANY) && hits(buffer, DEVICE_MEMORY, ANY));
	CHECK(madvise(buffer, SIZE, MADV_DONTNEED) == 0 && !hits(buffer, DEVICE_MEMORY, ANY));
	CHECK(!hits(map(), 0, ANY));
	CHECK(!hits(buffer, DEVICE_MEMORY, ANY) && rcache->rcache_evict(rcache) && live == 0);
}

static void not_left_pinned(void)
{
	char *buffer = map();
	registration *held = get(buffer, 0, ANY);

	CHECK(hits(buffer, 0, ANY));
	put(held);
	CHECK(live == 0);
}

static void freed_in_use(void)
{
	char *buffer = map();
	registration *held = get(buffer, 0, ANY);

	CHECK(munmap(buffer, SIZE) == 0);
	put(held);
}

/* Neither an earlier release of these addresses, nor a precaution, nor that of a neighbour. */
static void not_freed_in_use(void)
{
	char *buffer = map();
	registration *held;

	put(get(buffer, 0, ANY));
	CHECK(madvise(buffer, SIZE, MADV_DONTNEED) == 0);
	held = get(buffer, 0, ANY);
	CHECK(madvise(buffer, SIZE, 9999) == -1);
	put(held);
	held = get(buffer, 0, ANY);
	CHECK(munmap(buffer, page) == 0);
	put(held);
}

/* With no call on the module: by itself if any thread may call the transport, or else in MPI. */
static void given_back(void)
{
	char *buffer = map();
	int level;

	MPI_Query_thread(&level);
	put(get(buffer, 0, ANY));
	CHECK(munmap(buffer, SIZE) == 0);
	if (level != MPI_THREAD_MULTIPLE)
		usleep(200000);
	for (int tries = 0; live; tries++) {
		CHECK(tries < 20000);
		if (level != MPI_THREAD_MULTIPLE)
			opal_progress();
		usleep(1000);
	}
	CHECK(foreign_unpins == (level == MPI_THREAD_MULTIPLE));
}

static atomic_int heard;

static void listen_for(void *addr, size_t length, void *buffer, bool in_allocator)
{
	(void)in_allocator;
	heard += (char *)addr < (char *)buffer + page && (char *)buffer + 1 < (char *)addr + length;
}

/* As Open MPI's glue for UCX and libfabric listens. An event from our thread must not reach it. */
static void passed_on(void)
{
	char *buffer = map();

	CHECK(opal_mem_hooks_register_release(listen_for, buffer) == OPAL_SUCCESS);
	report(buffer, SIZE, OMH_EVENT_LATE);
	CHECK(heard == 0);
	CHECK(syscall(SYS_madvise, buffer, SIZE, MADV_DONTNEED) == 0 && heard == 1);
	CHECK(opal_mem_hooks_unregister_release(listen_for) == OPAL_SUCCESS);
}

static void leaked(void)
{
	get(map(), 0, ANY);
}

static const struct {
	const char *name;
	void (*run)(void);
} cases[] = {
	{ "rights", rights },
	{ "bypass", bypass },
	{ "persist", persist },
	{ "ordered", ordered },
	{ "evict", evict },
	{ "shortage", shortage },
	{ "failure", failure },
	{ "empty", empty },
	{ "find", find },
	{ "device", device },
	{ "cached-device", cached_device },
	{ "not-left-pinned", not_left_pinned },
	{ "freed-in-use", freed_in_use },
	{ "not-freed-in-use", not_freed_in_use },
	{ "given-back", given_back },
	{ "passed-on", passed_on },
	{ "leaked", leaked },

};

/* Each has a module of its own, which leaves nothing registered. */
static void run(const char *name)
{
	mca_rcache_base_resources_t transport = { "test", &rcache, ROOM, pin, unpin };
	size_t i = 0;

	while (strcmp(name, cases[i].name) != 0)
		CHECK(++i < COUNT(cases));
	puts(name);
	limit = INT32_MAX;
	refusal = OPAL_ERR_OUT_OF_RESOURCE;
	foreign_unpins = 0;
	CHECK((rcache = mca_rcache_base_module_create("grdma", NULL, &transport)));
	cases[i].run();
	mca_rcache_base_module_destroy(rcache);
	CHECK(live == 0);
}

/* ompi_module single|multiple CASE... */
int main(int argc, char **argv)
{
	int provided;

	CHECK(argc > 1);
	setlinebuf(stdout);
	page = (size_t)sysconf(_SC_PAGESIZE);
	main_thread = pthread_self();
	MPI_Init_thread(NULL, NULL,
			strcmp(argv[1], "single") ? MPI_THREAD_MULTIPLE : MPI_THREAD_SINGLE,
			&provided);
	for (int i = 2; i < argc; i++)
		run(argv[i]);
	return MPI_Finalize();
}
