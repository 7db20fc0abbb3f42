/* Makes a system call fail, as a container's seccomp profile does. */
#ifndef TEST_DENY_H
#define TEST_DENY_H

#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/prctl.h>

/* The call fails if that argument, masked, has that value: with the last three 0, always. */
struct denial {
	unsigned number, error;
	unsigned argument, mask, value;
};

/* For good, in this thread and whatever it starts. */
static inline bool deny_call(struct denial denial)
{
	struct sock_filter steps[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, denial.number, 0, 4),
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS,
			 offsetof(struct seccomp_data, args) + denial.argument * sizeof(uint64_t)),
		BPF_STMT(BPF_ALU | BPF_AND | BPF_K, denial.mask),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, denial.value, 0, 1),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | denial.error),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
	};
	const struct sock_fprog filter = { sizeof(steps) / sizeof(*steps), steps };

	return !prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) &&
	       !prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter);
}

#endif
