/*
 * The calls that dyld redirects here from every other image, libSystem's included. It does so only
 * for a dylib that is loaded at launch. Calls made from this file reach the originals.
 */
#include "darwin.h"

#include <errno.h>
#include <mach/mach.h>
#include <sys/mman.h>
#include <sys/shm.h>
#include <unistd.h>

#ifndef INTERPOSE
#define INTERPOSE(name)                                                                            \
	__attribute__((used, section("__DATA,__interpose"))) static const struct {                 \
		__typeof__(name) *hook, *original;                                                 \
	} interpose_##name = { hook_##name, name };
#endif

#define CERTAIN OMH_EVENT_IN_ALLOCATOR
#define POSSIBLE (OMH_EVENT_IN_ALLOCATOR | OMH_EVENT_PRECAUTION)

struct bracket {
	bool open;
	omh_ticket ticket;
};

/* Mach takes every page that the bytes touch. */
static struct bracket begin(bool releases, uintptr_t start, size_t length, unsigned flags)
{
	if (!omh_darwin_is_open || !releases || !length)
		return (struct bracket){ 0 };
	uintptr_t page = (uintptr_t)getpagesize(), end = (start + length + page - 1) & -page;

	if (start + length < start || end < start)
		return (struct bracket){ 0 };
	start &= -page;
	return (struct bracket){ true, omh_hook_release_begin(omh_darwin_self, start, end - start,
							      flags) };
}

static void end(struct bracket bracket)
{
	if (bracket.open)
		omh_hook_release_end(bracket.ticket);
}

static void mapped(uintptr_t start, size_t length)
{
	if (omh_darwin_is_open)
		omh_hook_alloc(start, length, OMH_EVENT_IN_ALLOCATOR);
}

/* A hook that runs begin(...), the original, and then after, which may read result. */
#define HOOK(type, name, parameters, arguments, after, ...)                                        \
	type(name) parameters;                                                                     \
	static type hook_##name parameters                                                         \
	{                                                                                          \
		struct bracket bracket = begin(__VA_ARGS__);                                       \
		type result = (name)arguments;                                                     \
                                                                                                   \
		end(bracket);                                                                      \
		after;                                                                             \
		return result;                                                                     \
	}                                                                                          \
	INTERPOSE(name)

static bool is_harmless(int advice)
{
	return (advice >= MADV_NORMAL && advice <= MADV_WILLNEED) || advice == MADV_FREE_REUSE;
}

static bool is_harmless_behavior(vm_behavior_t behavior)
{
	return (behavior >= VM_BEHAVIOR_DEFAULT && behavior <= VM_BEHAVIOR_WILLNEED) ||
	       behavior == VM_BEHAVIOR_REUSE;
}

static void zones_changed(void)
{
	int saved_errno = errno;

	omh_zones_refresh();
	errno = saved_errno;
}

/* The formatter takes these parameter lists for products. HOOK declares each function, because
 * some toolchains lack <mach/mach_vm.h>. */
/* clang-format off */
/* NOLINTBEGIN(readability-redundant-declaration, bugprone-macro-parentheses) */
HOOK(void *, mmap, (void *start, size_t length, int protection, int flags, int fd, off_t offset),
     (start, length, protection, flags, fd, offset),
     if (result != MAP_FAILED) mapped((uintptr_t)result, length),
     flags & MAP_FIXED, (uintptr_t)start, length, CERTAIN)
HOOK(int, munmap, (void *start, size_t length), (start, length), ,
     true, (uintptr_t)start, length, CERTAIN)
HOOK(int, madvise, (void *start, size_t length, int advice), (start, length, advice), ,
     !is_harmless(advice), (uintptr_t)start, length, POSSIBLE)
HOOK(int, posix_madvise, (void *start, size_t length, int advice), (start, length, advice), ,
     !is_harmless(advice), (uintptr_t)start, length, POSSIBLE)
HOOK(int, msync, (void *start, size_t length, int flags), (start, length, flags), ,
     flags & (MS_INVALIDATE | MS_KILLPAGES), (uintptr_t)start, length, POSSIBLE)
/* The segment's length is unknown. */
HOOK(int, shmdt, (const void *start), (start), ,
     true, (uintptr_t)start, (SIZE_MAX >> 1) - (uintptr_t)start, POSSIBLE)

/* Each Mach call has two names, with types of the same width. The headers also declare vm_map_64,
 * but no 64-bit libSystem has it. */
#define IS_OURS (task == mach_task_self())
#define IF_MAPPED if (result == KERN_SUCCESS && IS_OURS) mapped(*start, length)
#define IF_OVERWRITING IS_OURS && (flags & VM_FLAGS_OVERWRITE), start ? *start : 0, length, POSSIBLE
#define REMAP_HOOK(vm, name) \
HOOK(kern_return_t, name, \
     (vm_map_t task, vm##_address_t *start, vm##_size_t length, vm##_address_t mask, int flags, \
      vm_map_t source, vm##_address_t from, boolean_t copy, vm_prot_t *now, vm_prot_t *most, \
      vm_inherit_t inherit), \
     (task, start, length, mask, flags, source, from, copy, now, most, inherit), \
     IF_MAPPED, IF_OVERWRITING)
#define MACH_HOOKS(vm) \
HOOK(kern_return_t, vm##_deallocate, (vm_map_t task, vm##_address_t start, vm##_size_t length), \
     (task, start, length), , IS_OURS, start, length, CERTAIN) \
HOOK(kern_return_t, vm##_copy, \
     (vm_map_t task, vm##_address_t from, vm##_size_t length, vm##_address_t start), \
     (task, from, length, start), , IS_OURS, start, length, POSSIBLE) \
HOOK(kern_return_t, vm##_allocate, \
     (vm_map_t task, vm##_address_t *start, vm##_size_t length, int flags), \
     (task, start, length, flags), IF_MAPPED, IF_OVERWRITING) \
HOOK(kern_return_t, vm##_map, \
     (vm_map_t task, vm##_address_t *start, vm##_size_t length, vm##_address_t mask, int flags, \
      mem_entry_name_port_t object, vm##_offset_t offset, boolean_t copy, vm_prot_t now, \
      vm_prot_t most, vm_inherit_t inherit), \
     (task, start, length, mask, flags, object, offset, copy, now, most, inherit), \
     IF_MAPPED, IF_OVERWRITING) \
REMAP_HOOK(vm, vm##_remap) \
REMAP_HOOK(vm, vm##_remap_new) \
HOOK(kern_return_t, vm##_write, \
     (vm_map_t task, vm##_address_t start, vm_offset_t from, mach_msg_type_number_t length), \
     (task, start, from, length), , IS_OURS, start, length, POSSIBLE) \
HOOK(kern_return_t, vm##_read_overwrite, \
     (vm_map_t source, vm##_address_t from, vm##_size_t length, vm##_address_t start, \
      vm##_size_t *copied), \
     (source, from, length, start, copied), , true, start, length, POSSIBLE) \
HOOK(kern_return_t, vm##_protect, \
     (vm_map_t task, vm##_address_t start, vm##_size_t length, boolean_t is_most, \
      vm_prot_t protection), \
     (task, start, length, is_most, protection), , \
     IS_OURS && (protection & VM_PROT_COPY), start, length, POSSIBLE) \
HOOK(kern_return_t, vm##_msync, \
     (vm_map_t task, vm##_address_t start, vm##_size_t length, vm_sync_t flags), \
     (task, start, length, flags), , \
     IS_OURS && (flags & (VM_SYNC_INVALIDATE | VM_SYNC_KILLPAGES)), start, length, POSSIBLE) \
HOOK(kern_return_t, vm##_behavior_set, \
     (vm_map_t task, vm##_address_t start, vm##_size_t length, vm_behavior_t behavior), \
     (task, start, length, behavior), , \
     IS_OURS && !is_harmless_behavior(behavior), start, length, POSSIBLE)

MACH_HOOKS(vm)
MACH_HOOKS(mach_vm)

HOOK(malloc_zone_t *, malloc_create_zone, (vm_size_t size, unsigned flags), (size, flags),
     zones_changed(), false, 0, 0, 0)
HOOK(malloc_zone_t *, malloc_default_purgeable_zone, (void), (), zones_changed(), false, 0, 0, 0)
/* NOLINTEND(readability-redundant-declaration, bugprone-macro-parentheses) */
/* clang-format on */

static void hook_malloc_zone_register(malloc_zone_t *zone)
{
	malloc_zone_register(zone);
	zones_changed();
}
INTERPOSE(malloc_zone_register)

/* Waits out any thread that is still reading the zone, since the caller may now free it. */
static void hook_malloc_zone_unregister(malloc_zone_t *zone)
{
	malloc_zone_unregister(zone);
	omh_zones_await_readers();
}
INTERPOSE(malloc_zone_unregister)
