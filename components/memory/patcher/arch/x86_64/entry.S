/*
 * Where every stub leads on x86-64. Hook context: it keeps all that a syscall keeps. It is entered
 * and left by jumps, so a shadow stack is left as it was.
 */
#include <cet.h>

#define RED_ZONE 128
#define FRAME_HEAD 48 /* of struct omh_patcher_frame, before its call */
#define SITES_STACK (10 * 8 + RED_ZONE) /* from the call in that frame */
/* x87, SSE, AVX, AVX-512 and APX, which end here in the standard layout. */
#define XSAVE_PARTS 0x800e7
#define XSAVE_SIZE 2688
#define XSAVE_HEADER 512

.macro save register
	push \register
	.cfi_adjust_cfa_offset 8
	.cfi_rel_offset \register, 0
.endm

.macro restore register
	pop \register
	.cfi_adjust_cfa_offset -8
	.cfi_restore \register
.endm

.macro return
	popfq
	.cfi_adjust_cfa_offset -8
	lea RED_ZONE(%rsp), %rsp
	.cfi_adjust_cfa_offset -RED_ZONE
	notrack jmp *%rcx
.endm

	.text

/* Stands for a syscall instruction that ends at %rcx. To an unwinder, the site called it. */
	.globl omh_patcher_entry
	.hidden omh_patcher_entry
	.type omh_patcher_entry, @function
	.p2align 6
omh_patcher_entry:
	.cfi_startproc
	.cfi_def_cfa_offset 0
	.cfi_register %rip, %rcx
	_CET_ENDBR
	lea -RED_ZONE(%rsp), %rsp
	.cfi_adjust_cfa_offset RED_ZONE
	pushfq
	.cfi_adjust_cfa_offset 8
	.cfi_remember_state
	cmp $512, %eax
	jae 1f
	mov %eax, %eax
	lea omh_patcher_numbers(%rip), %r11
	cmpb $0, (%r11, %rax)
	je 1f

	push %rcx
	.cfi_adjust_cfa_offset 8
	.cfi_rel_offset %rip, 0
	save %rbp
	/* struct omh_call */
	save %r9
	save %r8
	save %r10
	save %rdx
	save %rsi
	save %rdi
	push %rax
	.cfi_adjust_cfa_offset 8
	mov %rsp, %rbp
	.cfi_def_cfa_register %rbp
	sub $FRAME_HEAD, %rsp
	mov %rsp, %rdi
	mov %rcx, %rsi
	lea SITES_STACK(%rbp), %rdx
	and $-16, %rsp
	call omh_patcher_begin
	test %al, %al
	jz 2f
	mov (%rbp), %rax
	mov 8(%rbp), %rdi
	mov 16(%rbp), %rsi
	mov 24(%rbp), %rdx
	mov 32(%rbp), %r10
	mov 40(%rbp), %r8
	mov 48(%rbp), %r9
	syscall
	lea -FRAME_HEAD(%rbp), %rdi
	mov %rax, (%rdi)
	call omh_patcher_end
2:	mov -FRAME_HEAD(%rbp), %rax
	mov %rbp, %rsp
	.cfi_def_cfa_register %rsp
	pop %rcx
	.cfi_adjust_cfa_offset -8
	restore %rdi
	restore %rsi
	restore %rdx
	restore %r10
	restore %r8
	restore %r9
	restore %rbp
	pop %rcx
	.cfi_adjust_cfa_offset -8
	.cfi_register %rip, %rcx
	return

	/* Any other call runs where it was, since it may block, switch stacks or never return. */
1:	.cfi_restore_state
	sub $2, %rcx
	return
	.cfi_endproc
	.size omh_patcher_entry, . - omh_patcher_entry

	.globl omh_patcher_keeping_vectors
	.hidden omh_patcher_keeping_vectors
	.type omh_patcher_keeping_vectors, @function
omh_patcher_keeping_vectors:
	.cfi_startproc
	_CET_ENDBR
	save %rbp
	mov %rsp, %rbp
	.cfi_def_cfa_register %rbp
	sub $XSAVE_SIZE, %rsp
	and $-64, %rsp
	cmpb $0, omh_code_has_xsave(%rip)
	je 1f

	xor %edx, %edx
	.irp offset, 0, 8, 16, 24, 32, 40, 48, 56
	mov %rdx, XSAVE_HEADER + \offset(%rsp)
	.endr
	mov $XSAVE_PARTS, %eax
	xsave64 (%rsp)
	call *%rsi
	mov %rax, %rsi
	mov $XSAVE_PARTS, %eax
	xor %edx, %edx
	xrstor64 (%rsp)
	mov %rsi, %rax
	jmp 2f

1:	fxsave64 (%rsp)
	call *%rsi
	fxrstor64 (%rsp)
2:	leave
	.cfi_def_cfa %rsp, 8
	.cfi_restore %rbp
	ret
	.cfi_endproc
	.size omh_patcher_keeping_vectors, . - omh_patcher_keeping_vectors

	.section .note.GNU-stack, "", @progbits
