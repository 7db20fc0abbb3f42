/*
 * A backend, built outside the project. It reports the releases of a memory pool whose driver takes
 * pages away by a call that no other backend knows. A backend's library has its name:
 *
 *	cc -shared -fPIC -o pool.so pool.c $(pkg-config --cflags --libs opal_memhooks)
 *	OMH_BACKENDS=$PWD/pool.so omh info
 */
#include <opal_memhooks/component.h>
#include <sys/mman.h>
#include <unistd.h>

static const struct omh_memory_component pool;
static atomic_bool is_open;

/* A real pool would make its driver's ioctl here. */
static int driver_discard(void *addr, size_t length)
{
	return madvise(addr, length, MADV_DONTNEED);
}

/* What the pool's users call. Between begin and end, nothing that overlaps the range is cached. */
int pool_discard(void *addr, size_t length);
int pool_discard(void *addr, size_t length)
{
	const omh_ticket ticket =
		omh_hook_release_begin(&pool, (uintptr_t)addr, is_open ? length : 0, 0);
	const int result = driver_discard(addr, length);

	omh_hook_release_end(ticket);
	return result;
}

static const char *pool_open(void)
{
	is_open = true;
	return NULL; /* or a sentence that says why it cannot work here */
}

static void pool_close(void)
{
	is_open = false;
}

/* A backend is used only if it reports a real release. */
static const char *pool_self_test(void)
{
	const size_t size = (size_t)sysconf(_SC_PAGESIZE);
	void *page = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	bool seen;

	if (page == MAP_FAILED)
		return "its self-test could not map a page";
	omh_probe_arm((uintptr_t)page, size);
	pool_discard(page, size);
	seen = omh_probe_seen();
	munmap(page, size);
	return seen ? NULL : "it did not report the release in its self-test";
}

static const struct omh_memory_component pool = {
	.name = "pool",
	.version = "1.0",
	.priority = 10,
	.support = OMH_SUPPORT_RELEASE | OMH_SUPPORT_BEFORE,
	.sees = OMH_SEES_OWN,
	.open = pool_open,
	.close = pool_close,
	.self_test = pool_self_test,
};
OMH_BACKEND(pool);
