/* What kind of pages a range has, for a miss. Any thread, but not from a hook. */
#include <errno.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/syscall.h>

#include "base/maps.h"
#include "base/os.h"

/* The kernel reads the signal set before it rejects the operation. */
static bool can_read(uintptr_t address)
{
	return omh_syscall(SYS_rt_sigprocmask, ~0u, address, 0, sizeof(uint64_t), 0, 0) != -EFAULT;
}

/* Before Linux 6.11 no cheap call gives the rights of a range, so its ends stand for it. */
static enum omh_pages sample(uintptr_t start, uintptr_t end, enum omh_pages if_readable)
{
	const uintptr_t last = end - omh_page_size;
	const bool readable = can_read(start) && (last == start || can_read(last));

	if ((!readable || last - start > omh_page_size) && !omh_os_is_mapped(start, end - start))
		return OMH_PAGES_MISSING;
	return readable ? if_readable : OMH_PAGES_UNREADABLE;
}

static _Atomic uint64_t program_device, program_inode;

static bool note_program(const struct omh_mapping *mapping, void *unused)
{
	(void)unused;
	program_device = mapping->device;
	program_inode = mapping->inode;
	return false;
}

/* The kernel lets nobody write to a running program's file, so its data keeps its pages. */
static bool is_programs(const struct omh_mapping *mapping)
{
	if (!program_inode)
		omh_maps_walk(getauxval(AT_PHDR), note_program, NULL);
	return mapping->inode == program_inode && mapping->device == program_device;
}

static enum omh_pages kind_of(const struct omh_mapping *mapping)
{
	if (!mapping->readable)
		return OMH_PAGES_UNREADABLE;
	if (mapping->anonymous)
		return OMH_PAGES_READABLE;
	/* A second mapping of a System V segment would show in its count of attachments. */
	if (mapping->shared)
		return strncmp(mapping->name, "/SYSV", 5) == 0 ? OMH_PAGES_FILE : OMH_PAGES_SHARED;
	return is_programs(mapping) ? OMH_PAGES_READABLE : OMH_PAGES_FILE;
}

struct inspection {
	uintptr_t end;
	uintptr_t low, high; /* the mappings found so far, which touch one another */
	bool has_one;
	enum omh_pages pages;
};

static bool inspect(const struct omh_mapping *mapping, void *arg)
{
	struct inspection *const inspection = arg;
	enum omh_pages pages;

	if (mapping->start > inspection->high)
		return false;
	pages = kind_of(mapping);
	if (!inspection->has_one)
		inspection->low = mapping->start;
	else if (inspection->pages > pages)
		pages = inspection->pages;
	inspection->pages =
		inspection->has_one && pages == OMH_PAGES_SHARED ? OMH_PAGES_FILE : pages;
	inspection->has_one = true;
	inspection->high = mapping->end;
	return mapping->end < inspection->end;
}

enum omh_pages omh_os_inspect(uintptr_t *start, uintptr_t *end)
{
	struct inspection inspection = { .end = *end, .high = *start };

	if (!omh_maps_keep_open() && !omh_maps_may_hold_file(*start, *end))
		return sample(*start, *end, OMH_PAGES_READABLE);
	if (!omh_maps_walk(*start, inspect, &inspection))
		return sample(*start, *end, OMH_PAGES_FILE);
	if (inspection.high < *end)
		return OMH_PAGES_MISSING;
	*start = inspection.low;
	*end = inspection.high;
	return inspection.pages;
}

void omh_os_inspect_close(void)
{
	omh_maps_close();
}
