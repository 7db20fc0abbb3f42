/*
 * dlopen and dlmopen for ppc64le, where no compiler ends a function with a jump through a pointer:
 * see escapes.c. A caller in another object restores its own TOC pointer, so the jump is sound.
 */
#define FRAME 64
#define LINK 16 /* in the caller's frame */

.macro interpose name
	.globl \name
	.type \name, @function
	.p2align 4
\name:
	.cfi_startproc
	addis %r2, %r12, .TOC. - \name@ha
	addi %r2, %r2, .TOC. - \name@l
	.localentry \name, . - \name
	mflr %r0
	std %r0, LINK(%r1)
	stdu %r1, -FRAME(%r1)
	.cfi_def_cfa_offset FRAME
	.cfi_offset lr, LINK
	std %r3, 32(%r1)
	std %r4, 40(%r1)
	std %r5, 48(%r1)
	bl omh_before_\name
	nop
	mr %r12, %r3
	ld %r3, 32(%r1)
	ld %r4, 40(%r1)
	ld %r5, 48(%r1)
	addi %r1, %r1, FRAME
	.cfi_def_cfa_offset 0
	ld %r0, LINK(%r1)
	mtlr %r0
	.cfi_restore lr
	mtctr %r12
	bctr
	.cfi_endproc
	.size \name, . - \name
.endm

	.abiversion 2
	.text
#ifdef PIC
	interpose dlopen
	interpose dlmopen
#endif

	.section .note.GNU-stack, "", @progbits
