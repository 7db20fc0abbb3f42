/* Makes a system call with every register set, and records them afterwards. */
/* struct machine, of stubs.c */
#define FLAGS 256
#define VECTORS 448
#define SAVED 176

#define THIRTY 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29

.macro callee_saved move
	.irp n, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30
	\move x\n, [sp, 8 * (\n - 17)]
	.endr
	.irp n, 8, 9, 10, 11, 12, 13, 14, 15
	\move d\n, [sp, 8 * (\n + 6)]
	.endr
.endm

.macro through_x30 move
	.irp n, THIRTY
	\move x\n, [x30, 8 * \n]
	.endr
	.irp n, THIRTY, 30, 31
	\move q\n, [x30, VECTORS + 16 * \n]
	.endr
.endm

	.text
/* The patcher takes a library that defines this for an interposer, and patches its calls. */
	.globl remap_file_pages, run_munmap, spoil_vectors
	.type remap_file_pages, %function
remap_file_pages:
	brk 0

	.type run_munmap, %function
run_munmap:
	.cfi_startproc
	str x1, [sp, -SAVED]!
	callee_saved str
	mov x30, x0
	ldr x0, [x30, FLAGS]
	msr nzcv, x0
	through_x30 ldr
	ldr x30, [x30, 8 * 30]
	svc 0
	str x30, [sp, 8]
	ldr x30, [sp]
	through_x30 str
	ldr x0, [sp, 8]
	mrs x1, nzcv
	str x0, [x30, 8 * 30]
	str x1, [x30, FLAGS]
	callee_saved ldr
	add sp, sp, SAVED
	ret
	.cfi_endproc

	.type spoil_vectors, %function
spoil_vectors:
	.irp n, 0, 1, 2, 3, 4, 5, 6, 7, 16, 17, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30, 31
	movi v\n\().2d, 0
	.endr
	.irp n, 8, 9, 10, 11, 12, 13, 14, 15
	mov v\n\().d[1], xzr
	.endr
	ret

	.section .note.GNU-stack, "", %progbits
