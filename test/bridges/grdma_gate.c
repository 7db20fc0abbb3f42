/* The gate around grdma, with each interleaving forced from inside the transport's calls. */
#include <dlfcn.h>
#include <malloc.h>
#include <mpi.h>
#include <opal/mca/rcache/base/base.h>
#include <pthread.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "runtime.h"

#define SIZE ((size_t)64 << 10)
#define BUFFERS 40 /* for each thread */
#define MAX_PINNED 128

typedef void step(void);

_Thread_local unsigned registrations;
static atomic_int pinned, limit, refusals;
static mca_rcache_base_module_t *cache;
static char *oldest, *released, *bystander, *fresh, *flooded;
/* Each acts once. */
static step *in_pin, *in_unpin;
static atomic_bool refuse;
static pthread_t other;

static void run_once(step **slot)
{
	step *work = *slot;

	if (!work)
		return;
	*slot = NULL;
	work();
}

static int pin(void *data, void *base, size_t size, mca_rcache_base_registration_t *reg)
{
	CHECK(data == &cache && base && size == SIZE && reg);
	run_once(&in_pin);
	if (atomic_exchange(&refuse, false) || pinned >= limit) {
		refusals++;
		return OPAL_ERR_OUT_OF_RESOURCE;
	}
	registrations++;
	pinned++;
	return OPAL_SUCCESS;
}

static int unpin(void *data, mca_rcache_base_registration_t *reg)
{
	CHECK(data == &cache && reg);
	run_once(&in_unpin);
	pinned--;
	return OPAL_SUCCESS;
}

static mca_rcache_base_registration_t *get(char *buffer)
{
	mca_rcache_base_registration_t *reg;

	CHECK(cache->rcache_register(cache, buffer, SIZE, 0, MCA_RCACHE_ACCESS_ANY, &reg) == 0);
	return reg;
}

static void put(mca_rcache_base_registration_t *reg)
{
	CHECK(cache->rcache_deregister(cache, reg) == 0);
}

static bool hits(char *buffer)
{
	unsigned before = registrations;

	put(get(buffer));
	return registrations == before;
}

/* Buffers at every second SIZE, in 128 KiB of their own, since Open MPI drops what it touches. */
static char *map(size_t buffers)
{
	char *area = mmap(NULL, (2 * buffers + 4) * SIZE, PROT_READ | PROT_WRITE,
			  MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	CHECK(area != MAP_FAILED);
	return area + 2 * SIZE - (uintptr_t)area % (2 * SIZE);
}

static void create(void)
{
	static char name[] = "gate";
	mca_rcache_base_resources_t resources = { name, &cache, 1024, pin, unpin };

	CHECK((cache = mca_rcache_base_module_create("grdma", NULL, &resources)));
}

static void *run_step(void *work)
{
	((step *)work)();
	return NULL;
}

static void start(step *work)
{
	CHECK(pthread_create(&other, NULL, run_step, (void *)work) == 0);
}

/* A deadlock fails here, rather than at the script's limit. */
static void finish(void)
{
	CHECK(pthread_timedjoin_np(other, NULL, &(struct timespec){ time(NULL) + 60, 0 }) == 0);
}

static void hit(void)
{
	CHECK(hits(bystander));
}

static void discard(char *buffer)
{
	CHECK(syscall(SYS_madvise, buffer, SIZE, MADV_DONTNEED) == 0);
}

static void release(void)
{
	discard(released);
}

static void flood(void)
{
	for (int i = 0; i < 1000; i++)
		discard(flooded);
	release();
}

static void miss(void)
{
	CHECK(!hits(map(1)));
}

static void miss_elsewhere(void)
{
	start(miss);
	finish();
}

static void release_elsewhere(void)
{
	start(release);
	finish();
}

static void flood_elsewhere(void)
{
	start(flood);
	finish();
}

static void let_a_hit_arrive(void)
{
	start(hit);
	usleep(50000);
}

static void release_as_the_patcher_does(void)
{
	CHECK(cache->rcache_invalidate_range(cache, released, SIZE) == OPAL_SUCCESS);
}

/* The step runs with the gate held. */
static void evict_with(step *work)
{
	in_unpin = work;
	refuse = true;
	CHECK(!hits(fresh) && !in_unpin);
}

static void a_slow_pin_blocks_nobody(void)
{
	in_pin = miss_elsewhere;
	CHECK(!hits(fresh) && !in_pin);
}

static void a_slow_unpin_blocks_nobody(void)
{
	release();
	in_unpin = miss_elsewhere;
	CHECK(!hits(released) && !in_unpin);
}

static void a_hook_does_not_wait_for_the_holder(void)
{
	evict_with(release_elsewhere);
	CHECK(!hits(released) && hits(bystander));
}

/* Often enough to need its slots again. */
static void a_hook_may_run_in_the_holder(void)
{
	for (int round = 0; round < 200; round++) {
		evict_with(release);
		CHECK(hits(bystander) && !hits(released));
		discard(fresh);
		discard(oldest);
		CHECK(!hits(oldest) && hits(released) && hits(bystander));
	}
}

static void other_memory_causes_no_overflow(void)
{
	flooded = bystander + SIZE;
	evict_with(flood_elsewhere);
	CHECK(!hits(released) && hits(bystander));
}

static void memory_that_was_registered_causes_none(void)
{
	flooded = map(1);
	CHECK(!hits(flooded));
	discard(flooded);
	hit(); /* which deregisters it */
	evict_with(flood_elsewhere);
	CHECK(!hits(released) && hits(bystander));
}

static void an_overflow_loses_nothing(void)
{
	flooded = oldest;
	evict_with(flood_elsewhere);
	CHECK(!hits(released) && hits(released));
}

static void a_deferred_release_drops_what_is_in_use(void)
{
	mca_rcache_base_registration_t *in_use = get(released);

	evict_with(release_as_the_patcher_does);
	CHECK(!hits(released));
	put(in_use);
}

static void release_all(void)
{
	discard(oldest);
	discard(released);
	discard(bystander);
}

static void a_miss_makes_room_from_what_was_just_dropped(void)
{
	in_pin = release_all;
	refuse = true;
	CHECK(!hits(fresh) && pinned == 1);
}

static atomic_bool unpinning;

static void linger(void)
{
	unpinning = true;
	while (!refusals)
		usleep(100);
	usleep(2000);
}

static void a_miss_waits_for_room_that_is_being_made(void)
{
	mca_rcache_base_registration_t *held[] = { get(oldest), get(bystander) };

	limit = pinned;
	release();
	in_unpin = linger;
	start(hit);
	while (!unpinning)
		usleep(100);
	CHECK(!hits(fresh));
	finish();
	put(held[0]);
	put(held[1]);
}

static void a_hit_waits_for_an_eviction(void)
{
	evict_with(let_a_hit_arrive);
	finish();
	in_unpin = let_a_hit_arrive;
	CHECK(cache->rcache_evict(cache) && !in_unpin);
	finish();
}

static void open_mpi_still_diagnoses_a_buffer_in_use(void)
{
	mca_rcache_base_registration_t *in_use;

	CHECK(cache->rcache_find(cache, released, SIZE / 2, &in_use) == 0 && in_use);
	CHECK(cache->rcache_invalidate_range(cache, released, SIZE) == OPAL_ERROR);
	put(in_use);
}

static void a_hook_may_outlive_its_module(void)
{
	mca_rcache_base_module_invalidate_range_fn_t invalidate = cache->rcache_invalidate_range;
	size_t before = mallinfo2().uordblks;

	for (int round = 0; round < 5000; round++) {
		CHECK(mca_rcache_base_module_destroy(cache) == 0);
		CHECK(invalidate(cache, released, SIZE) == OPAL_SUCCESS);
		create();
	}
	CHECK(mallinfo2().uordblks < before + (64 << 10));
}

static void *churn(void *arg)
{
	unsigned seed = (unsigned)(uintptr_t)arg;
	char *own = map(BUFFERS);

	for (int round = 0; round < 50000; round++) {
		char *buffer = own + 2 * SIZE * (size_t)(rand_r(&seed) % BUFFERS);
		mca_rcache_base_registration_t *held = get(rand_r(&seed) % 2 ? buffer : bystander);

		if (rand_r(&seed) % 16 == 0)
			discard(bystander);
		if (rand_r(&seed) % 4 == 0) {
			discard(buffer);
			CHECK(!hits(buffer));
		}
		put(held);
	}
	return NULL;
}

static void threads_share_a_deep_tree_that_evicts(void)
{
	in_threads(churn);
}

/* grdma replaces an entry that lacks a right from inside its lookup. */
static void *send_or_receive(void *arg)
{
	int32_t access =
		(uintptr_t)arg % 2 ? MCA_RCACHE_ACCESS_REMOTE_READ : MCA_RCACHE_ACCESS_REMOTE_WRITE;
	mca_rcache_base_registration_t *reg;

	for (int round = 0; round < 200000; round++) {
		CHECK(cache->rcache_register(cache, fresh, SIZE, 0, access, &reg) == 0);
		put(reg);
		if (round % 16 == 0)
			discard(fresh);
	}
	return NULL;
}

static void threads_want_different_rights(void)
{
	in_threads(send_or_receive);
}

#define CASE(function)                                                                             \
	{                                                                                          \
#function, function                                                                \
	}
static const struct {
	const char *name;
	step *run;
} cases[] = {
	CASE(a_slow_pin_blocks_nobody),
	CASE(a_slow_unpin_blocks_nobody),
	CASE(a_hook_does_not_wait_for_the_holder),
	CASE(a_hook_may_run_in_the_holder),
	CASE(other_memory_causes_no_overflow),
	CASE(memory_that_was_registered_causes_none),
	CASE(an_overflow_loses_nothing),
	CASE(a_deferred_release_drops_what_is_in_use),
	CASE(a_miss_makes_room_from_what_was_just_dropped),
	CASE(a_miss_waits_for_room_that_is_being_made),
	CASE(a_hit_waits_for_an_eviction),
	CASE(open_mpi_still_diagnoses_a_buffer_in_use),
	CASE(a_hook_may_outlive_its_module),
	CASE(threads_share_a_deep_tree_that_evicts),
	CASE(threads_want_different_rights),
};

/* In 5.0, a session that has come and gone makes MPI_Init open the components a second time. */
static void have_a_session(void)
{
	int (*begin)(MPI_Info, MPI_Errhandler, void **) = dlsym(RTLD_DEFAULT, "MPI_Session_init");
	int (*end)(void **) = dlsym(RTLD_DEFAULT, "MPI_Session_finalize");
	void *session;

	CHECK(!begin ||
	      (begin(MPI_INFO_NULL, MPI_ERRORS_RETURN, &session) == 0 && end(&session) == 0));
}

/* With an argument, it only starts and ends MPI. */
int main(int argc, char **argv)
{
	int provided;

	oldest = map(1);
	released = map(1);
	bystander = map(1);
	fresh = map(1);
	setlinebuf(stdout);
	have_a_session();
	MPI_Init_thread(&argc, &argv, MPI_THREAD_MULTIPLE, &provided);
	for (size_t i = 0; argc == 1 && i < sizeof(cases) / sizeof(*cases); i++) {
		puts(cases[i].name);
		limit = MAX_PINNED;
		refusals = 0;
		create();
		CHECK(!hits(oldest) && !hits(released) && !hits(bystander));
		cases[i].run();
		CHECK(mca_rcache_base_module_destroy(cache) == 0 && pinned == 0);
	}
	MPI_Finalize();
	return 0;
}
