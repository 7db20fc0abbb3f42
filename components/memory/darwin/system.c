/* Mach and dyld. The only file of the component that cannot run against the model. */
#include "darwin.h"

#include <dlfcn.h>
#include <mach-o/dyld.h>
#include <mach/mach.h>
#include <string.h>

/* dyld unmaps an image by system calls of its own, just after this. */
static void image_going(const struct mach_header *header, intptr_t slide)
{
	const char *next = (const char *)header + sizeof(struct mach_header_64);

	for (uint32_t i = 0; i < header->ncmds && omh_darwin_is_open; i++) {
		const struct segment_command_64 *segment = (const void *)next;

		if (segment->cmd == LC_SEGMENT_64)
			omh_hook_release(omh_darwin_self, segment->vmaddr + (uintptr_t)slide,
					 segment->vmsize, OMH_EVENT_IN_ALLOCATOR);
		next += segment->cmdsize;
	}
}

const char *omh_darwin_prepare(void)
{
	static bool registered;
	Dl_info self;

	/* Linked into a dylib of the host's, the self-test would pass and that dylib go unseen. */
	if (!dladdr(&registered, &self) || !strstr(self.dli_fname, "libopal_memhooks."))
		return "the static library cannot interpose: link the shared one";
	if (!registered)
		_dyld_register_func_for_remove_image(image_going);
	registered = true;
	return NULL;
}

void *omh_darwin_host_function(const char *name)
{
	return dlsym(RTLD_DEFAULT, name);
}

/* With no reader, this is libmalloc's own array, which it allows to be read without its lock. */
unsigned omh_darwin_list_zones(malloc_zone_t *const **zones)
{
	vm_address_t *addresses;
	unsigned count;

	if (malloc_get_all_zones(mach_task_self(), NULL, &addresses, &count) != KERN_SUCCESS)
		return 0;
	*zones = (malloc_zone_t *const *)addresses;
	return count;
}

/* The end of the region that holds address, or 0. The short form does not walk the pages. */
static uintptr_t read_region(uintptr_t address, vm_region_submap_short_info_data_64_t *info)
{
	mach_msg_type_number_t count = VM_REGION_SUBMAP_SHORT_INFO_COUNT_64;
	vm_address_t start = address;
	natural_t depth = 16;
	vm_size_t size;

	if (vm_region_recurse_64(mach_task_self(), &start, &size, &depth,
				 (vm_region_recurse_info_t)info, &count) != KERN_SUCCESS)
		return 0;
	return start <= address ? start + size : 0;
}

int omh_darwin_unprotect(void *start, size_t length)
{
	vm_region_submap_short_info_data_64_t info;

	if (!read_region((uintptr_t)start, &info))
		return -1;
	if (!(info.protection & VM_PROT_WRITE) &&
	    vm_protect(mach_task_self(), (vm_address_t)start, length, FALSE,
		       info.protection | VM_PROT_WRITE) != KERN_SUCCESS)
		return -1;
	return info.protection;
}

void omh_darwin_protect(void *start, size_t length, int protection)
{
	if (!(protection & VM_PROT_WRITE))
		vm_protect(mach_task_self(), (vm_address_t)start, length, FALSE, protection);
}

static bool is_purgeable(uintptr_t address)
{
	int state = 0;

	return vm_purgable_control(mach_task_self(), address, VM_PURGABLE_GET_STATE, &state) ==
	       KERN_SUCCESS;
}

/* The kernel takes a stack as its thread exits, and a file's pages when any process cuts it. */
bool omh_darwin_may_lose(uintptr_t start, size_t length)
{
	vm_region_submap_short_info_data_64_t info;

	for (uintptr_t address = start; address - start < length;) {
		const uintptr_t end = read_region(address, &info);

		if (!end || info.user_tag == VM_MEMORY_STACK || info.external_pager ||
		    is_purgeable(address))
			return true;
		address = end;
	}
	return false;
}
