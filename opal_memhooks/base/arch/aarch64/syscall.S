/* omh_syscall() for aarch64: a system call that no hook sees, since it is not libc's. */
#include "protection.h"

	.text
	.globl omh_syscall
	.hidden omh_syscall
	.type omh_syscall, %function
omh_syscall:
	.cfi_startproc
	BTI_C
	mov x8, x0
	mov x0, x1
	mov x1, x2
	mov x2, x3
	mov x3, x4
	mov x4, x5
	mov x5, x6
	svc #0
	ret
	.cfi_endproc
	.size omh_syscall, . - omh_syscall

	.section .note.GNU-stack, "", %progbits
