/* Finds out whether this kernel copies a pinned page that was write-protected. Not from a hook. */
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/uio.h>

#include "calls.h"

static long call(long number, uintptr_t a, uintptr_t b, uintptr_t c)
{
	return omh_syscall(number, a, b, c, 0, 0, 0);
}

/* A pipe holds a spliced page as a device holds a pinned one, and shows whether it was copied. */
static bool pipe_sees_write(volatile char *page, const int ends[2])
{
	const struct iovec first_byte = { (void *)page, 1 };
	char seen = 0;

	*page = 1;
	if (call(SYS_vmsplice, (uintptr_t)ends[1], (uintptr_t)&first_byte, 1) != 1 ||
	    call(SYS_mprotect, (uintptr_t)page, omh_page_size, PROT_READ) ||
	    call(SYS_mprotect, (uintptr_t)page, omh_page_size, PROT_READ | PROT_WRITE))
		return false;
	*page = 2;
	return call(SYS_read, (uintptr_t)ends[0], (uintptr_t)&seen, 1) == 1 && seen == 2;
}

static bool held_page_stays(void)
{
	void *page = omh_os_map(omh_page_size);
	int ends[2] = { -1, -1 };
	bool stays = false;

	if (!page)
		return false;
	if (!call(SYS_pipe2, (uintptr_t)ends, O_CLOEXEC | O_NONBLOCK, 0)) {
		stays = pipe_sees_write(page, ends);
		call(SYS_close, (uintptr_t)ends[0], 0, 0);
		call(SYS_close, (uintptr_t)ends[1], 0, 0);
	}
	call(SYS_munmap, (uintptr_t)page, omh_page_size, 0);
	return stays;
}

/*
 * From 5.9 a write fault copies any page that has a second reference, a pin included, until 5.19
 * marks pages as exclusive. Vendors have backported both changes, so an older number says nothing.
 */
void omh_call_study_kernel(void)
{
	omh_call_pins_are_copied = !omh_os_is_at_least(5, 19) && !held_page_stays();
}
