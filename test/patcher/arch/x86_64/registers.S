/* Makes a system call with every register set, and records them afterwards. */
/* struct machine, of stubs.c */
#define FLAGS 256
#define RED_ZONE 264
#define VECTORS 448

.macro general move
	.set i, 0
	.irp register, rax, rcx, rdx, rbx, rsp, rbp, rsi, rdi, r8, r9, r10, r11, r12, r13, r14, r15
	.if i != 1 && i != 4 && i != 11
	\move \register
	.endif
	.set i, i + 1
	.endr
.endm
.macro load register
	mov 8 * i(%rcx), %\register
.endm
.macro store register
	mov %\register, 8 * i(%rcx)
.endm
#define SIXTEEN 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15

	.text
/* The patcher takes a library that defines this for an interposer, and patches its calls. */
	.globl remap_file_pages, run_munmap, spoil_vectors
	.type remap_file_pages, @function
remap_file_pages:
	ud2

	.type run_munmap, @function
run_munmap:
	.cfi_startproc
	.irp register, rbx, rbp, r12, r13, r14, r15, rsi
	push %\register
	.endr
	mov %rdi, %rcx
	push FLAGS(%rcx)
	popfq
	.irp n, SIXTEEN
	vmovdqu VECTORS + 32 * \n(%rcx), %ymm\n
	mov RED_ZONE + 8 * \n(%rcx), %rax
	mov %rax, -128 + 8 * \n(%rsp)
	.endr
	general load
	.p2align 4
	mov $0, %ecx
	syscall
	mov (%rsp), %rcx
	general store
	.irp n, SIXTEEN
	vmovdqu %ymm\n, VECTORS + 32 * \n(%rcx)
	mov -128 + 8 * \n(%rsp), %rax
	mov %rax, RED_ZONE + 8 * \n(%rcx)
	.endr
	pushfq
	pop FLAGS(%rcx)
	cld
	.irp register, rsi, r15, r14, r13, r12, rbp, rbx
	pop %\register
	.endr
	ret
	.cfi_endproc

	.type spoil_vectors, @function
spoil_vectors:
	vzeroall
	ret

	.section .note.GNU-stack, "", @progbits
