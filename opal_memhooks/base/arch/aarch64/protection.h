/*
 * Branch protection for assembly files, as <cet.h> gives it on x86-64. The linker keeps a marking
 * only if every object has it, so each file includes this, and so promises: BTI_C at each function
 * that a pointer can reach, and no ret to anywhere but the address that its call left.
 */
#ifndef OMH_PROTECTION_H
#define OMH_PROTECTION_H

/* clang-format off */

/* As hints, which older processors and assemblers accept. */
#define BTI_C hint 34

#ifdef __ARM_FEATURE_PAC_DEFAULT
#define SIGN_RETURN hint 25	/* paciasp */
#define CHECK_RETURN hint 29	/* autiasp */
#define CFI_TOGGLE_SIGNED .cfi_window_save
#define MARK_PAC 2
#else
#define SIGN_RETURN
#define CHECK_RETURN
#define CFI_TOGGLE_SIGNED
#define MARK_PAC 0
#endif

#ifdef __ARM_FEATURE_BTI_DEFAULT
#define MARK_BTI 1
#else
#define MARK_BTI 0
#endif

#ifdef __ARM_FEATURE_GCS_DEFAULT
#define MARK_GCS 4
#else
#define MARK_GCS 0
#endif

#if MARK_BTI || MARK_PAC || MARK_GCS
	.pushsection .note.gnu.property, "a"
	.p2align 3
	.long 4, 16, 5		/* sizes of the name and the rest; NT_GNU_PROPERTY_TYPE_0 */
	.asciz "GNU"
	.long 0xc0000000, 4	/* GNU_PROPERTY_AARCH64_FEATURE_1_AND, and its size */
	.long MARK_BTI | MARK_PAC | MARK_GCS, 0
	.popsection
#endif

/* clang-format on */

#endif
