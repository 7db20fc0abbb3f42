/* The add-on's calls, its self-test and its answers to bad input, on each vendor's model. */
#include <stdio.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "components/device/cuda/cuda_api.h"
#include "suite.h"
#include "test/deny.h"

static int (*const opens[])(int, const struct omh_device **) = { omh_cuda_open, omh_rocm_open,
								 omh_ze_open };
static const struct omh_device *device;
static const struct omh_vendor *vendor;
static struct omh_buffer buffer;
static struct omh_cache *cache;

static void start(int which)
{
	struct omh_cache_attr attr = { .size = sizeof(attr), .registrar = adapter_open() };

	if (!dlopen(omh_vendors[which]->runtime->library, RTLD_NOW | RTLD_NOLOAD))
		load(which);
	ck_ok(opens[which](0, &device));
	attr.device = device;
	ck_ok(omh_init());
	ck_ok(omh_cache_create(&attr, &cache));
	vram_trim(); /* what the self-test freed */
	vendor = omh_vendors[which];
	buffer = (struct omh_buffer){ .gpu = device->context };
	ck_assert(!vendor->enter(&buffer));
}

static char *allocate(size_t length)
{
	buffer.length = length;
	ck_assert(!vendor->allocate(&buffer));
	return buffer.addr;
}

/* Frees the last allocation, and leaves the driver no time to use its pages again. */
static void release(void)
{
	ck_assert(!vendor->free(&buffer));
	vram_trim();
}

static char *map(void)
{
	buffer.addr = NULL;
	buffer.length = OMH_PIECES * OMH_PIECE;
	ck_assert(!omh_buffer_map(&buffer));
	return buffer.addr;
}

START_TEST(no_driver_gives_a_sentence)
{
	const char *library = omh_vendors[_i]->runtime->library;

	omh_vendors[_i]->runtime->library = "libomh-absent.so.1"; /* this machine may have one */
	ck_refused(opens[_i](0, &device), -ENOENT, "not installed (libomh-absent");
	omh_vendors[_i]->runtime->library = library;
	start(_i);
}

START_TEST(no_gpu_gives_a_sentence)
{
	load(_i);
	vram.no_gpu = true;
	ck_refused(opens[_i](0, &device), -ENODEV, "nit");
	vram.no_gpu = false;
	ck_refused(opens[_i](2, &device), -ENODEV, "no GPU 2: this process sees 2");
	ck_refused(opens[_i](-1, &device), -ENODEV, "no GPU -1");
	ck_refused(opens[_i](0, NULL), -EINVAL, "null");
	ck_refused(omh_device_of(&device, NULL), -EINVAL, "null");
	ck_assert(!device);
}

START_TEST(an_old_runtime_gives_a_sentence)
{
	load(CUDA);
	vram.version = 11080;
	ck_refused(omh_cuda_open(0, &device), -ENOTSUP, "CUDA 11.8; update");
	omh_ze_runtime.library = "libm.so.6";
	ck_refused(omh_ze_open(0, &device), -ENOTSUP, "too old, for it lacks zeInit");
}

START_TEST(rocm_5_is_cached_through_peer_memory)
{
	load_model("old/.libs/libhsa-runtime64.so.1");
	start(ROCM);
	ck_assert(keeps(cache, allocate(OMH_PIECE), OMH_PIECE) && !adapter.dmabufs);
}

START_TEST(each_pointer_has_one_owner)
{
	const struct omh_device *second, *found;
	char name[16];

	load(_i);
	initialise(_i);
	const char *addr = vram_allocate(VRAM_PLAIN, OMH_PIECE, 1, &name)->addr;

	ck_ok(omh_device_of(addr + OMH_PIECE - 1, &found));
	ck_ok(opens[_i](1, &second));
	snprintf(name, sizeof(name), "%s:1", omh_vendors[_i]->name);
	ck_assert(found == second && !strcmp(found->name, name));
	start(_i);
	ck_assert(!omh_device_of(map(), &found) && found == device);
	ck_assert(!omh_device_of(name, &found) && !found);
	ck_assert(!omh_device_of(NULL, &found) && !found);
}

START_TEST(other_memory_and_holes_are_refused)
{
	struct omh_ref *ref;

	start(_i);
	const char *other = vram_allocate(VRAM_PLAIN, OMH_PIECE, 1, NULL)->addr, *pieces = map();

	ck_assert(!omh_buffer_unmap_middle(&buffer));
	ck_refused(omh_cache_get(cache, other, 1, 0, &ref), -EFAULT, "another device's");
	ck_refused(omh_cache_get(cache, &ref, 1, 0, &ref), -EFAULT, "the host's");
	ck_refused(omh_cache_get(cache, pieces, buffer.length, 0, &ref), -EFAULT, "a hole");
	ck_refused(omh_cache_get(cache, pieces + OMH_PIECE - 1, 2, 0, &ref), -EFAULT, "a hole");
	ck_assert(!omh_device_of(pieces + OMH_PIECE, &device) && !device);
	ck_refused(omh_cache_get(cache, allocate(OMH_PIECE), OMH_PIECE + 1, 0, &ref), -EFAULT,
		   "a hole");
	ck_assert_uint_eq(adapter.registrations, 0);
}

static int give_the_context(void *context, const void *addr, struct omh_chunk *chunk)
{
	return *(int *)context;
}

START_TEST(a_query_that_fails_is_named)
{
	int result;
	const struct omh_device own = {
		.size = sizeof(own), .name = "own:0", .query = give_the_context, .context = &result
	};
	const struct omh_cache_attr attr = { .size = sizeof(attr),
					     .registrar = adapter_open(),
					     .device = &own };
	struct omh_ref *ref;

	ck_ok(omh_init());
	ck_ok(omh_cache_create(&attr, &cache));
	result = -EBUSY;
	ck_refused(omh_cache_get(cache, &ref, 1, 0, &ref), -EBUSY, "own:0 failed");
	result = 1;
	ck_refused(omh_cache_get(cache, &ref, 1, 0, &ref), -EIO, "own:0 gave 1");
	result = 0;
	ck_refused(omh_cache_get(cache, &ref, 1, 0, &ref), -EFAULT, "own:0 has no memory");
}

START_TEST(a_range_over_two_allocations_goes_with_either)
{
	start(_i);
	const char *first = allocate(OMH_PIECE);

	ck_assert(allocate(OMH_PIECE) == first + OMH_PIECE && keeps(cache, first, 2 * OMH_PIECE));
	release();
	ck_assert(allocate(OMH_PIECE) == first + OMH_PIECE);
	use(cache, first, 2 * OMH_PIECE);
	ck_assert_uint_eq(adapter.registrations, 2);
}

START_TEST(a_full_bar_evicts_and_then_gives_a_sentence)
{
	struct omh_ref *held, *ref;

	start(_i);
	adapter.bar_size = OMH_PIECE;
	const char *first = allocate(OMH_PIECE), *second = allocate(OMH_PIECE);

	ck_assert(keeps(cache, first, OMH_PIECE));
	ck_ok(omh_cache_get(cache, second, OMH_PIECE, 0, &held));
	ck_refused(omh_cache_get(cache, first, OMH_PIECE, 0, &ref), -ENOMEM, "refused");
	ck_ok(omh_ref_check(held));
}

START_TEST(freed_memory_is_given_back_with_no_get)
{
	start(_i);
	ck_assert(keeps(cache, allocate(OMH_PIECE), OMH_PIECE));
	release();
	ck_ok(omh_cache_progress(cache));
	ck_assert_uint_eq(adapter.bytes, 0);
}

START_TEST(a_hit_asks_for_one_id_at_most)
{
	start(_i);
	const char *addr = allocate(OMH_PIECE);

	use(cache, addr, OMH_PIECE);
	vram.queries = 0;
	use(cache, addr + 100, 1000);
	ck_assert(adapter.registrations == 1 && vram.queries == (_i != ROCM));
}

/* The thread has hit the region before, so this get takes the shortest way. */
START_TEST(a_region_that_is_hit_often_is_still_checked)
{
	start(_i);
	const char *addr = allocate(OMH_PIECE);

	for (int i = 0; i < 3; i++)
		use(cache, addr, OMH_PIECE);
	release();
	ck_assert(allocate(OMH_PIECE) == addr);
	use(cache, addr, OMH_PIECE);
	ck_ok(omh_cache_progress(cache));
	ck_assert(adapter.registrations == 2 && adapter.bytes == OMH_PIECE);
}

START_TEST(dma_buf_is_preferred_to_peer_memory)
{
	const size_t small = 65536; /* which Level Zero's model takes from a pool */

	start(_i);
	use(cache, allocate(OMH_PIECE) + small, small);
	for (int i = 0; i < 3; i++)
		use(cache, allocate(small), small);
	ck_assert_uint_eq(adapter.dmabufs, 4);
	vram.no_dmabuf = true;
	ck_assert(keeps(cache, allocate(OMH_PIECE), OMH_PIECE) && adapter.dmabufs == 4);
}

START_TEST(a_free_that_is_not_seen_ends_the_caching)
{
	vram.constant_ids = 1u << VRAM_PLAIN;
	vram.no_callbacks = true;
	start(_i);
	ck_assert(!keeps(cache, allocate(OMH_PIECE), OMH_PIECE));
	ck_assert(keeps(cache, map(), OMH_PIECE) == (_i != ROCM));
}

START_TEST(a_remap_that_is_not_seen_ends_the_caching)
{
	vram.constant_ids = 1u << VRAM_MAPPED;
	start(_i);
	ck_assert(keeps(cache, allocate(OMH_PIECE), OMH_PIECE) && !keeps(cache, map(), OMH_PIECE));
}

START_TEST(what_could_not_be_proved_is_not_cached)
{
	vram.is_full = true;
	start(_i);
	vram.is_full = false;
	ck_assert(!keeps(cache, allocate(OMH_PIECE), OMH_PIECE) && !keeps(cache, map(), OMH_PIECE));
}

START_TEST(the_self_test_leaves_nothing_behind)
{
	start(_i);
	ck_assert(vram_allocate(VRAM_RESERVED, VRAM_SIZE, 0, NULL) && !vram.context_flags);
}

START_TEST(cuda_copies_are_made_synchronous_from_a_thread_with_no_context)
{
	start(CUDA);
	const char *plain = allocate(OMH_PIECE), *pieces = map();

	ck_assert(!omh_cuda.cuCtxPopCurrent_v2(&buffer.context));
	use(cache, plain, 1);
	ck_assert(vram_find(plain)->sync_memops && !vram.context_flags);
	use(cache, pieces, 1);
	ck_assert(vram.context_flags == CUDA_CTX_SYNC_MEMOPS && adapter.dmabufs == 2);
	ck_assert(omh_cuda.cuCtxGetDevice(&(int){ 0 }));
}

enum {
	FLAG_OF_THE_CONTEXT,
	FLAG_OF_THE_PRIMARY_CONTEXT,
	FLAG_OF_THE_ALLOCATION,
	FLAGS
};

START_TEST(cuda_copies_are_synchronous_again_at_the_next_hit)
{
	start(CUDA);
	char *addr = _i == FLAG_OF_THE_ALLOCATION ? allocate(OMH_PIECE) : map();

	use(cache, addr, 1);
	use(cache, addr, 1);
	if (_i == FLAG_OF_THE_ALLOCATION)
		ck_assert(
			!omh_cuda.cuPointerSetAttribute(&(unsigned){ 0 }, CUDA_SYNC_MEMOPS, addr));
	else
		ck_assert(!omh_cuda.cuCtxSetFlags(1));
	if (_i == FLAG_OF_THE_PRIMARY_CONTEXT)
		ck_assert(!omh_cuda.cuCtxPopCurrent_v2(&buffer.context));
	use(cache, addr, 1);
	ck_assert(_i == FLAG_OF_THE_ALLOCATION ? vram_find(addr)->sync_memops
					       : vram.context_flags == (1 | CUDA_CTX_SYNC_MEMOPS));
	ck_assert_uint_eq(adapter.registrations, 1);
}

START_TEST(cuda_without_the_bounds_of_mappings_caches_only_allocations)
{
	vram.last_attribute = CUDA_MEMPOOL_HANDLE;
	start(CUDA);
	ck_assert(keeps(cache, allocate(OMH_PIECE), OMH_PIECE) && !keeps(cache, map(), OMH_PIECE));
}

START_TEST(rocm_callbacks_do_not_pile_up)
{
	start(ROCM);
	const char *addr = allocate(OMH_PIECE);

	for (size_t at = 0; at < OMH_PIECE; at += OMH_PIECE / 4)
		use(cache, addr + at, 1);
	ck_assert(adapter.registrations == 4 && vram_find(addr)->callbacks == 1);
}

/* The model aborts where the runtime would crash. */
START_TEST(rocm_is_spared_the_questions_that_crash_it)
{
	start(ROCM);
	const char *import = vram_allocate(VRAM_IMPORTED, OMH_PIECE, 0, NULL)->addr;
	const char *pieces = map();

	vram_find(pieces)->owner = "another process";
	ck_assert(!keeps(cache, import, OMH_PIECE) && !keeps(cache, pieces, OMH_PIECE));
	ck_assert(!omh_device_of(pieces, &device) && device);
}

START_TEST(ze_memory_that_the_driver_uses_again_stays_cached)
{
	struct omh_ref *ref;

	start(ZE);
	const char *addr = allocate(OMH_PIECE);

	ck_assert(keeps(cache, addr, OMH_PIECE));
	ck_assert(!vendor->free(&buffer) && allocate(OMH_PIECE) == addr);
	ck_ok(omh_cache_get(cache, addr, OMH_PIECE, 0, &ref));
	ck_assert(!adapter_is_stale(omh_ref_key(ref)));
	ck_assert_uint_eq(adapter.registrations, vram.is_newer ? 1 : 2);
}

START_TEST(ze_memory_is_not_cached_if_nothing_shows_that_it_was_kept)
{
	vram.no_dmabuf = true;
	start(ZE);
	ck_assert(keeps(cache, allocate(OMH_PIECE), OMH_PIECE) == !vram.is_newer);
}

START_TEST(ze_is_asked_with_no_change_to_who_may_trace)
{
	load(ZE);
	initialise(ZE);
	const char *addr = vram_allocate(VRAM_MANAGED, OMH_PIECE, 0, NULL)->addr;

	ck_assert(!keeps(cache_over(adapter_open()), addr, OMH_PIECE));
	ck_assert(!omh_device_of(addr, &device) && device);
	ck_assert_uint_eq(vram.ptracer_changes, 0);
}

static FILE *bystander;

static void free_and_open_a_file(void)
{
	const int number = vram_find(buffer.addr)->dmabuf;

	ck_assert(!vendor->free(&buffer) && dup2(fileno(bystander), number) == number);
}

START_TEST(ze_may_close_its_descriptor_as_soon_as_it_has_given_it)
{
	const size_t small = 65536;

	start(ZE);
	const char *addr = allocate(small);

	allocate(small);
	ck_assert((bystander = tmpfile()) && !ftruncate(fileno(bystander), VRAM_SIZE));
	vram.after_export = free_and_open_a_file;
	use(cache, addr, small);
	ck_assert(adapter.dmabufs == 1 && lseek(fileno(bystander), 0, SEEK_CUR) == 0);
}

/* NVIDIA's libraries are never surveyed, so with userfaultfd denied no host memory is cached. */
START_TEST(a_device_is_cached_where_the_host_is_not)
{
	struct omh_ref *ref;

	ck_assert(deny_call((struct denial){ .number = SYS_userfaultfd, .error = EPERM }));
	load(CUDA);
	start(_i);
	const char *addr = allocate(OMH_PIECE);

	ck_assert(!(omh_support() & OMH_SUPPORT_RELEASE) && keeps(cache, addr, OMH_PIECE));
	release();
	ck_assert(allocate(OMH_PIECE) == addr);
	ck_ok(omh_cache_get(cache, addr, OMH_PIECE, 0, &ref));
	ck_assert(adapter.registrations == 2 && !adapter_is_stale(omh_ref_key(ref)));
}

START_TEST(a_child_is_refused_its_parents_gpu)
{
	int status;

	start(_i);
	if (!fork())
		_exit(opens[_i](0, &device) != -ENODEV || !strstr(omh_last_error(), "fork"));
	ck_assert(wait(&status) > 0 && status == 0);
}

static int run(const char *name)
{
	const TTest *const for_each_vendor[] = {
		no_driver_gives_a_sentence,
		no_gpu_gives_a_sentence,
		each_pointer_has_one_owner,
		other_memory_and_holes_are_refused,
		a_range_over_two_allocations_goes_with_either,
		a_full_bar_evicts_and_then_gives_a_sentence,
		freed_memory_is_given_back_with_no_get,
		a_hit_asks_for_one_id_at_most,
		a_region_that_is_hit_often_is_still_checked,
		dma_buf_is_preferred_to_peer_memory,
		a_free_that_is_not_seen_ends_the_caching,
		a_remap_that_is_not_seen_ends_the_caching,
		what_could_not_be_proved_is_not_cached,
		the_self_test_leaves_nothing_behind,
		a_device_is_cached_where_the_host_is_not,
		a_child_is_refused_its_parents_gpu,
	};
	TCase *tests = tcase_create("add-on");

	for (size_t i = 0; i < sizeof(for_each_vendor) / sizeof(const TTest *); i++)
		tcase_add_loop_test(tests, for_each_vendor[i], 0, OMH_VENDORS);
	tcase_add_test(tests, a_query_that_fails_is_named);
	tcase_add_test(tests, an_old_runtime_gives_a_sentence);
	tcase_add_test(tests, rocm_5_is_cached_through_peer_memory);
	tcase_add_test(tests, cuda_copies_are_made_synchronous_from_a_thread_with_no_context);
	tcase_add_test(tests, cuda_without_the_bounds_of_mappings_caches_only_allocations);
	tcase_add_test(tests, rocm_callbacks_do_not_pile_up);
	tcase_add_test(tests, rocm_is_spared_the_questions_that_crash_it);
	tcase_add_loop_test(tests, cuda_copies_are_synchronous_again_at_the_next_hit, 0, FLAGS);
	tcase_add_test(tests, ze_memory_that_the_driver_uses_again_stays_cached);
	tcase_add_test(tests, ze_memory_is_not_cached_if_nothing_shows_that_it_was_kept);
	tcase_add_test(tests, ze_is_asked_with_no_change_to_who_may_trace);
	tcase_add_test(tests, ze_may_close_its_descriptor_as_soon_as_it_has_given_it);
	return run_tests(name, tests);
}

int main(void)
{
	if (!adapter_open())
		return puts("SKIP: io_uring is denied"), 77;
	const int older = run("the GPU add-on, with ROCm 6 and Intel before Xe2");

	vram.is_newer = true;
	return run("the GPU add-on, with ROCm 7 and Intel's Xe2") | older;
}
