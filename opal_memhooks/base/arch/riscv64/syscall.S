/* omh_syscall() for riscv64: a system call that no hook sees, since it is not libc's. */
	.text
	.globl omh_syscall
	.hidden omh_syscall
	.type omh_syscall, @function
	.p2align 2
omh_syscall:
	.cfi_startproc
	mv a7, a0
	mv a0, a1
	mv a1, a2
	mv a2, a3
	mv a3, a4
	mv a4, a5
	mv a5, a6
	ecall
	ret
	.cfi_endproc
	.size omh_syscall, . - omh_syscall

	.section .note.GNU-stack, "", @progbits
