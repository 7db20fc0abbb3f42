/* deny WHAT PROGRAM...: runs the program under a seccomp filter, as a container would. */
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

static const struct {
	const char *name;
	unsigned number, error;
	unsigned request; /* only this second argument, if not 0 */
} denials[] = {
	{ "io_uring_setup", 425, EPERM, 0 },
	{ "close_range", 436, EPERM, 0 },
#ifdef SYS_userfaultfd
	{ "userfaultfd", SYS_userfaultfd, EPERM, 0 },
	{ "membarrier", SYS_membarrier, EPERM, 0 },
#endif
	{ "procmap_query", SYS_ioctl, ENOTTY, 0xc0686611 }, /* as before Linux 6.11 */
};

int main(int argc, char **argv)
{
	for (size_t i = 0; argc > 2 && i < sizeof(denials) / sizeof(*denials); i++) {
		struct sock_filter steps[] = {
			BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
			BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, denials[i].number, 0, 3),
			BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, args[1])),
			BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, denials[i].request, 0,
				 denials[i].request != 0),
			BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | denials[i].error),
			BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
		};
		struct sock_fprog filter = { sizeof(steps) / sizeof(*steps), steps };

		if (strcmp(argv[1], denials[i].name) != 0)
			continue;
		if (!prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) &&
		    !prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter))
			execvp(argv[2], argv + 2);
		perror("deny");
		return 1;
	}
	fputs("usage: deny WHAT PROGRAM...\n", stderr);
	return 2;
}
