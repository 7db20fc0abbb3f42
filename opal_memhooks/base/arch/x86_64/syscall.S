/* omh_syscall() for x86-64: a system call that no hook sees, since it is not libc's. */
#include <cet.h>

	.text
	.globl omh_syscall
	.hidden omh_syscall
	.type omh_syscall, @function
omh_syscall:
	.cfi_startproc
	_CET_ENDBR
	mov %rdi, %rax
	mov %rsi, %rdi
	mov %rdx, %rsi
	mov %rcx, %rdx
	mov %r8, %r10
	mov %r9, %r8
	mov 8(%rsp), %r9
	syscall
	ret
	.cfi_endproc
	.size omh_syscall, . - omh_syscall

	.section .note.GNU-stack, "", @progbits
