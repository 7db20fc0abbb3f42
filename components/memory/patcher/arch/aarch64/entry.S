/* Where every stub leads on aarch64. Hook context: it keeps all that an svc keeps. */
#include <sys/syscall.h>

#include "base/arch/aarch64/protection.h"

#ifndef SYS_clone3
#define SYS_clone3 435
#endif

/* From the return address in a stub: see omh_code_write_stub(). */
#define STUB_RESUME 36

#define FRAME 240
#define RESULT 32 /* where struct omh_patcher_frame begins */
#define CALL 80 /* its call: the number, then x0 to x5 */
#define VECTORS 544

.macro general one, two
	\two x0, x1, [sp, #CALL + 8]
	\two x2, x3, [sp, #CALL + 24]
	\two x4, x5, [sp, #CALL + 40]
	\two x6, x7, [sp, #CALL + 56]
	\two x8, x9, [sp, #CALL + 72]
	\two x10, x11, [sp, #CALL + 88]
	\two x12, x13, [sp, #CALL + 104]
	\two x14, x15, [sp, #CALL + 120]
	\two x17, x18, [sp, #CALL + 136]
	\one x30, [sp, #16]
.endm

.macro vectors move
	add x9, sp, #32
	\move {v0.2d - v3.2d}, [x9], #64
	\move {v4.2d - v7.2d}, [x9], #64
	\move {v8.2d - v11.2d}, [x9], #64
	\move {v12.2d - v15.2d}, [x9], #64
	\move {v16.2d - v19.2d}, [x9], #64
	\move {v20.2d - v23.2d}, [x9], #64
	\move {v24.2d - v27.2d}, [x9], #64
	\move {v28.2d - v31.2d}, [x9]
.endm

	.text

/* Stands for an svc. The stub has pushed x16 and x30. To an unwinder, the site called it; the
 * return address goes by x16, since the site's own is still in x30. It leaves x16 zero if
 * the stub must make the call: a Guarded Control Stack allows no second place to return to. */
	.globl omh_patcher_entry
	.hidden omh_patcher_entry
	.type omh_patcher_entry, %function
omh_patcher_entry:
	.cfi_startproc
	.cfi_return_column x16
	.cfi_def_cfa_offset 16
	.cfi_offset x30, -8
	.cfi_undefined x16
	BTI_C
	and w16, w8, #~511
	cbnz w16, 1f
	adrp x16, omh_patcher_numbers
	add x16, x16, :lo12:omh_patcher_numbers
	ldrb w16, [x16, w8, uxtw]
	cbnz w16, 2f
	/* These need the caller's stack pointer, so the stub makes them. */
	.irp number, SYS_clone, SYS_clone3, SYS_rt_sigreturn
	sub w16, w8, #\number
	cbz w16, 4f
	.endr
	/* Any other may block, so it is made here, where a thread can be unwound. */
1:	ldur x16, [x30, #STUB_RESUME]
	.cfi_same_value x16
	svc #0
	ret
	.cfi_undefined x16
4:	ret

2:	ldur x16, [x30, #STUB_RESUME]
	SIGN_RETURN /* of no concern to an unwinder, which never reads this x30 */
	stp x29, x16, [sp, #-FRAME]!
	.cfi_adjust_cfa_offset FRAME
	.cfi_rel_offset x29, 0
	.cfi_rel_offset x16, 8
	mov x29, sp
	general str, stp
	mrs x0, nzcv
	mov w1, w8
	str x0, [sp, #24]
	str x1, [sp, #CALL]
	add x0, sp, #RESULT
	mov x1, x16
	add x2, sp, #FRAME + 8 /* the x30 that the stub pushed */
	bl omh_patcher_begin
	tbz w0, #0, 3f
	general ldr, ldp
	svc #0
	str x0, [sp, #RESULT]
	add x0, sp, #RESULT
	bl omh_patcher_end
3:	ldr x0, [sp, #24]
	msr nzcv, x0
	general ldr, ldp
	ldr x0, [sp, #RESULT]
	ldp x29, x16, [sp], #FRAME
	.cfi_adjust_cfa_offset -FRAME
	.cfi_restore x29
	.cfi_same_value x16
	CHECK_RETURN
	ret
	.cfi_endproc
	.size omh_patcher_entry, . - omh_patcher_entry

/* A system call keeps only the low 128 bits of an SVE register. */
	.globl omh_patcher_keeping_vectors
	.hidden omh_patcher_keeping_vectors
	.type omh_patcher_keeping_vectors, %function
omh_patcher_keeping_vectors:
	.cfi_startproc
	BTI_C
	SIGN_RETURN
	CFI_TOGGLE_SIGNED
	sub sp, sp, #VECTORS
	.cfi_adjust_cfa_offset VECTORS
	stp x29, x30, [sp]
	.cfi_rel_offset x29, 0
	.cfi_rel_offset x30, 8
	mov x29, sp
	vectors st1
	mrs x9, fpsr
	mrs x10, fpcr
	stp x9, x10, [sp, #16]
	blr x1
	ldp x9, x10, [sp, #16]
	msr fpsr, x9
	msr fpcr, x10
	vectors ld1
	ldp x29, x30, [sp]
	.cfi_restore x29
	.cfi_restore x30
	add sp, sp, #VECTORS
	.cfi_adjust_cfa_offset -VECTORS
	CHECK_RETURN
	CFI_TOGGLE_SIGNED
	ret
	.cfi_endproc
	.size omh_patcher_keeping_vectors, . - omh_patcher_keeping_vectors

	.section .note.GNU-stack, "", %progbits
