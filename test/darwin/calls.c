/* The interposed calls, over a model of the kernel after xnu-11417.121.6. */
#include "model.h"

#define INTERPOSE(name) __typeof__(name) *const HOOKED(name) = hook_##name;
#include "components/memory/darwin/interpose.c" /* NOLINT(bugprone-suspicious-include) */

#define START ((uintptr_t)1 << 32)
#define LENGTH ((size_t)1 << 20)
#define SELF mach_task_self()
#define BEHAVIOR_FREE 6

static kern_return_t place(uint64_t *start, uint64_t length, int flags)
{
	if (flags & VM_FLAGS_OVERWRITE)
		model_release(*start, length);
	else
		*start = 2 * START;
	return length ? KERN_SUCCESS : 3;
}

/* Each checks that its further arguments arrived in order. */
#define KERNEL(vm)                                                                                 \
	kern_return_t vm##_deallocate(vm_map_t task, uint64_t start, uint64_t length)              \
	{                                                                                          \
		return task == SELF ? place(&start, length, VM_FLAGS_OVERWRITE) : 4;               \
	}                                                                                          \
	kern_return_t vm##_copy(vm_map_t task, uint64_t from, uint64_t length, uint64_t start)     \
	{                                                                                          \
		return from == 1 ? vm##_deallocate(task, start, length) : 4;                       \
	}                                                                                          \
	kern_return_t vm##_allocate(vm_map_t task, uint64_t *start, uint64_t length, int flags)    \
	{                                                                                          \
		return task == SELF ? place(start, length, flags) : KERN_SUCCESS;                  \
	}                                                                                          \
	kern_return_t vm##_map(vm_map_t task, uint64_t *start, uint64_t length, uint64_t a,        \
			       int flags, unsigned b, uint64_t c, int d, int e, int f, unsigned g) \
	{                                                                                          \
		ck_assert(a == 1 && b == 2 && c == 3 && d == 4 && e == 5 && f == 6 && g == 7);     \
		return vm##_allocate(task, start, length, flags);                                  \
	}                                                                                          \
	kern_return_t vm##_remap(vm_map_t task, uint64_t *start, uint64_t length, uint64_t a,      \
				 int flags, unsigned b, uint64_t c, int d, int *e, int *f,         \
				 unsigned g)                                                       \
	{                                                                                          \
		return vm##_map(task, start, length, a, flags, b, c, d, *e, *f, g);                \
	}                                                                                          \
	kern_return_t vm##_remap_new(vm_map_t task, uint64_t *start, uint64_t length, uint64_t a,  \
				     int flags, unsigned b, uint64_t c, int d, int *e, int *f,     \
				     unsigned g)                                                   \
	{                                                                                          \
		return vm##_remap(task, start, length, a, flags, b, c, d, e, f, g);                \
	}                                                                                          \
	/* In vm_user.c these two end in vm_map_copy_overwrite, as vm_copy does. */                \
	kern_return_t vm##_write(vm_map_t task, uint64_t start, uintptr_t from, unsigned length)   \
	{                                                                                          \
		return vm##_copy(task, from, length, start);                                       \
	}                                                                                          \
	kern_return_t vm##_read_overwrite(vm_map_t source, uint64_t from, uint64_t length,         \
					  uint64_t start, uint64_t *read)                          \
	{                                                                                          \
		*read = source;                                                                    \
		return vm##_copy(SELF, from, length, start);                                       \
	}                                                                                          \
	/* vm_map_protect remaps a copy for VM_PROT_COPY. */                                       \
	kern_return_t vm##_protect(vm_map_t task, uint64_t start, uint64_t length, int is_most,    \
				   int protection)                                                 \
	{                                                                                          \
		return protection & VM_PROT_COPY ? vm##_deallocate(task, start, length) : is_most; \
	}                                                                                          \
	kern_return_t vm##_msync(vm_map_t task, uint64_t start, uint64_t length, unsigned flags)   \
	{                                                                                          \
		return flags & (VM_SYNC_KILLPAGES | VM_SYNC_INVALIDATE)                            \
			       ? vm##_deallocate(task, start, length)                              \
			       : 0;                                                                \
	}                                                                                          \
	/* madvise is a wrapper of vm_map_behavior_set. */                                         \
	kern_return_t vm##_behavior_set(vm_map_t task, uint64_t start, uint64_t length,            \
					int behavior)                                              \
	{                                                                                          \
		return behavior == BEHAVIOR_FREE ? vm##_deallocate(task, start, length) : 0;       \
	}
KERNEL(vm)
KERNEL(mach_vm)

malloc_zone_t *malloc_create_zone(vm_size_t size, unsigned flags)
{
	malloc_zone_t *zone = model_zone(16, NULL);

	ck_assert(size == 1 && flags == 2);
	malloc_zone_register(zone);
	return zone;
}

malloc_zone_t *malloc_default_purgeable_zone(void)
{
	return malloc_create_zone(1, 2);
}

static void expect(uintptr_t start, size_t length, unsigned precaution, unsigned allocations)
{
	ck_assert_uint_eq(record.pages.count, length != 0);
	ck_assert_uint_eq(record.pages.start, start);
	ck_assert_uint_eq(record.pages.length, length);
	ck_assert_uint_eq(record.pages.flags & OMH_EVENT_PRECAUTION, precaution);
	ck_assert_uint_eq(record.allocations.count, allocations);
	ck_assert(!record.brackets && !record.unbracketed);
	record = (struct record){ 0 };
}

#define EITHER(name) (_i ? HOOKED(mach_##name) : HOOKED(name))

START_TEST(mach_calls_are_bracketed)
{
	size_t page = (size_t)getpagesize();
	uint64_t start = START;
	int five = 5, six = 6;

	open_with(model_zone(16, NULL));
	ck_assert(!EITHER(vm_deallocate)(SELF, START + page - 1, 2));
	expect(START, 2 * page, 0, 0);
	ck_assert(!EITHER(vm_copy)(SELF, 1, LENGTH, START));
	expect(START, LENGTH, OMH_EVENT_PRECAUTION, 0);
	ck_assert(!EITHER(vm_allocate)(SELF, &start, LENGTH, VM_FLAGS_OVERWRITE));
	expect(START, LENGTH, OMH_EVENT_PRECAUTION, 1);
	ck_assert(!EITHER(vm_map)(SELF, &start, LENGTH, 1, VM_FLAGS_OVERWRITE, 2, 3, 4, 5, 6, 7));
	expect(START, LENGTH, OMH_EVENT_PRECAUTION, 1);
	ck_assert(!EITHER(vm_remap)(SELF, &start, LENGTH, 1, VM_FLAGS_OVERWRITE, 2, 3, 4, &five,
				    &six, 7));
	expect(START, LENGTH, OMH_EVENT_PRECAUTION, 1);
	ck_assert(!EITHER(vm_remap_new)(SELF, &start, LENGTH, 1, VM_FLAGS_OVERWRITE, 2, 3, 4, &five,
					&six, 7));
	expect(START, LENGTH, OMH_EVENT_PRECAUTION, 1);
	ck_assert(!EITHER(vm_write)(SELF, START, 1, LENGTH));
	expect(START, LENGTH, OMH_EVENT_PRECAUTION, 0);
	ck_assert(!EITHER(vm_read_overwrite)(SELF + 1, 1, LENGTH, START, &(uint64_t){ 0 }));
	expect(START, LENGTH, OMH_EVENT_PRECAUTION, 0);
	ck_assert(!EITHER(vm_protect)(SELF, START, LENGTH, 0, VM_PROT_COPY | PROT_READ));
	expect(START, LENGTH, OMH_EVENT_PRECAUTION, 0);
	ck_assert(!EITHER(vm_msync)(SELF, START, LENGTH, VM_SYNC_KILLPAGES));
	expect(START, LENGTH, OMH_EVENT_PRECAUTION, 0);
	ck_assert(!EITHER(vm_behavior_set)(SELF, START, LENGTH, BEHAVIOR_FREE));
	expect(START, LENGTH, OMH_EVENT_PRECAUTION, 0);

	ck_assert(!EITHER(vm_protect)(SELF, START, LENGTH, 0, PROT_READ));
	ck_assert(!EITHER(vm_msync)(SELF, START, LENGTH, 1));
	ck_assert(!EITHER(vm_behavior_set)(SELF, START, LENGTH, VM_BEHAVIOR_WILLNEED));
	expect(0, 0, 0, 0);
	ck_assert(!EITHER(vm_allocate)(SELF, &start, LENGTH, VM_FLAGS_ANYWHERE));
	ck_assert_uint_eq(record.allocations.start, 2 * START);
	expect(0, 0, 0, 1);
	ck_assert_int_eq(EITHER(vm_allocate)(SELF, &start, 0, VM_FLAGS_ANYWHERE), 3);
	ck_assert_int_eq(EITHER(vm_deallocate)(SELF + 1, START, LENGTH), 4);
	ck_assert(!EITHER(vm_allocate)(SELF + 1, &start, LENGTH, VM_FLAGS_OVERWRITE));
	expect(0, 0, 0, 0);
}
END_TEST

START_TEST(posix_calls_are_reported)
{
	const int flags = MAP_PRIVATE | MAP_ANONYMOUS;

	open_with(model_zone(16, NULL));
	void *pages = HOOKED(mmap)(NULL, LENGTH, PROT_READ, flags, -1, 0);
	uintptr_t start = (uintptr_t)pages;

	expect(0, 0, 0, 1);
	ck_assert_ptr_eq(HOOKED(mmap)(pages, LENGTH - 1, PROT_READ, flags | MAP_FIXED, -1, 0),
			 pages);
	expect(start, LENGTH, 0, 1);
	for (int advice = 0; advice < 13; advice++) {
		bool harmless = advice <= MADV_WILLNEED || advice == MADV_FREE_REUSE;

		(_i ? HOOKED(posix_madvise) : HOOKED(madvise))(pages, LENGTH, advice);
		expect(harmless ? 0 : start, harmless ? 0 : LENGTH,
		       harmless ? 0 : OMH_EVENT_PRECAUTION, 0);
	}
	HOOKED(msync)(pages, LENGTH, _i ? MS_KILLPAGES : MS_INVALIDATE);
	expect(start, LENGTH, OMH_EVENT_PRECAUTION, 0);
	ck_assert(!HOOKED(msync)(pages, LENGTH, MS_SYNC));
	expect(0, 0, 0, 0);
	ck_assert(HOOKED(shmdt)(pages) == -1 && errno == EINVAL);
	expect(start, ((size_t)1 << 63) - start, OMH_EVENT_PRECAUTION, 0);
	ck_assert(HOOKED(munmap)(pages, SIZE_MAX) == -1 && errno == EINVAL);
	ck_assert_ptr_eq(HOOKED(mmap)(NULL, 0, PROT_READ, flags, -1, 0), MAP_FAILED);
	expect(0, 0, 0, 0);
	ck_assert(!HOOKED(munmap)(pages, LENGTH));
	expect(start, LENGTH, 0, 0);

	omh_memory_darwin.close();
	ck_assert(!HOOKED(munmap)(HOOKED(mmap)(NULL, LENGTH, PROT_READ, flags, -1, 0), LENGTH));
	expect(0, 0, 0, 0);
}
END_TEST

START_TEST(later_zones_are_patched_before_their_maker_has_them)
{
	open_with(model_zone(16, NULL));
	malloc_zone_t *zone = _i == 0	? HOOKED(malloc_create_zone)(1, 2)
			      : _i == 1 ? HOOKED(malloc_default_purgeable_zone)()
					: model_zone(8, NULL);

	if (_i == 2)
		HOOKED(malloc_zone_register)(zone);
	model_free(zone->malloc(zone, 100));
	ck_assert(record.allocations.count == 1 && record.frees.count == 1 && !record.unbracketed);

	/* As jemalloc does, to move its own zone to the front. */
	HOOKED(malloc_zone_unregister)(zone);
	HOOKED(malloc_zone_register)(zone);
	model_free(zone->malloc(zone, 100));
	ck_assert(record.allocations.count == 2 && record.frees.count == 2 && !model.lost);
}
END_TEST

void add_call_tests(TCase *tests)
{
	model_interposed_munmap = HOOKED(munmap);
	tcase_add_loop_test(tests, mach_calls_are_bracketed, 0, 2);
	tcase_add_loop_test(tests, posix_calls_are_reported, 0, 2);
	tcase_add_loop_test(tests, later_zones_are_patched_before_their_maker_has_them, 0, 3);
}
