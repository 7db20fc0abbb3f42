/* omh_syscall() for ppc64le: a system call that no hook sees, since it is not libc's. */
	.abiversion 2
	.text
	.globl omh_syscall
	.hidden omh_syscall
	.type omh_syscall, @function
	.p2align 2
omh_syscall:
	.cfi_startproc
	mr %r0, %r3
	mr %r3, %r4
	mr %r4, %r5
	mr %r5, %r6
	mr %r6, %r7
	mr %r7, %r8
	mr %r8, %r9
	sc
	/* A failure sets the summary-overflow bit, and gives a positive errno. */
	bnslr
	neg %r3, %r3
	blr
	.cfi_endproc
	.size omh_syscall, . - omh_syscall

	.section .note.GNU-stack, "", @progbits
