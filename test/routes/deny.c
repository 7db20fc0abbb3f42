/* deny WHAT PROGRAM...: runs the program under a seccomp filter, as a container would. */
#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "test/deny.h"

static const struct {
	const char *name;
	struct denial denial;
} denials[] = {
	{ "io_uring_setup", { .number = 425, .error = EPERM } },
	{ "close_range", { .number = 436, .error = EPERM } },
#ifdef SYS_userfaultfd
	{ "userfaultfd", { .number = SYS_userfaultfd, .error = EPERM } },
	{ "user_mode_only", { SYS_userfaultfd, EINVAL, 0, 1, 1 } }, /* as before Linux 5.11 */
	{ "membarrier", { .number = SYS_membarrier, .error = EPERM } },
#endif
	{ "writable_code",
	  { SYS_mprotect, EPERM, 2, PROT_WRITE | PROT_EXEC, PROT_WRITE | PROT_EXEC } },
	{ "uffdio_copy", { SYS_ioctl, EINVAL, 1, ~0u, 0xc028aa03 } },
	{ "populate_read", { SYS_madvise, EINVAL, 2, ~0u, 22 } },	/* as before Linux 5.14 */
	{ "procmap_query", { SYS_ioctl, ENOTTY, 1, ~0u, 0xc0686611 } }, /* as before Linux 6.11 */
};

int main(int argc, char **argv)
{
	for (size_t i = 0; argc > 2 && i < sizeof(denials) / sizeof(*denials); i++) {
		if (strcmp(argv[1], denials[i].name) != 0)
			continue;
		if (deny_call(denials[i].denial))
			execvp(argv[2], argv + 2);
		perror("deny");
		return 1;
	}
	fputs("usage: deny WHAT PROGRAM...\n", stderr);
	return 2;
}
