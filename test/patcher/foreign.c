/*
 * Models of other people's libraries, one for each macro. Most define unmap(), which is called as
 * munmap is, and makes that call by itself.
 */
#include <stdint.h>
#include <stdlib.h>

#include "raw.h"

#define TEXT(words) #words
#define NUMBER(name) TEXT(name)
#define FUNCTION(name, body)                                                                       \
	".text; .globl " name "; .type " name ", %function; " name ": " body ";"
#define UNWOUND(name, body) FUNCTION(name, ".cfi_startproc;" body "; .cfi_endproc")

#ifdef __x86_64__
#define CALL(number) "mov $" NUMBER(number) ", %eax; syscall;"
#else
#define CALL(number) "mov x8, " NUMBER(number) "; svc 0;"
#endif

int unmap(void *start, size_t length);

/* Each model has an unwind table, with at least this in it. */
int plain(void);
int plain(void)
{
	return 0;
}

#if defined(EASY) || defined(EAGER) || defined(TEXTREL)
int unmap(void *start, size_t length)
{
	return (int)raw(SYS_munmap, (long)start, (long)length, 0);
}
#endif

#ifdef EAGER
/* A resolver runs while its object is being relocated, long before any constructor. */
static int (*resolve(void))(void)
{
	extern uintptr_t held;

	raw(SYS_munmap, (long)held, 1L, 0);
	return plain;
}
static int chosen(void) __attribute__((ifunc("resolve")));
int (*const keeps_chosen)(void) = chosen;
#endif

#ifdef CUDART
#include <sys/stat.h>

int asks(void);
int asks(void)
{
	return mkfifo("cudaErrorCudartUnloading", 0);
}
#endif

#ifdef TEXTREL
__asm__(".text; .p2align 3; .quad unmap");
#endif

#ifdef WIDE
__asm__(UNWOUND("unmap", ".p2align 4; nop; movq $11, %rax; syscall; ret"));
#endif

#ifdef TIGHT
__asm__(UNWOUND("unmap", "push $11; pop %rax; syscall; ret"));
#endif

/* Both make msync on the straight way, and munmap by another into the middle of that. */
#ifdef COLD
__asm__(UNWOUND("unmap", "test %rdi, %rdi; jnz 2f; mov $26, %eax; 1: xor %edx, %edx; syscall; ret")
		UNWOUND("cold_part", "2: mov $11, %eax; jmp 1b"));
#endif

#ifdef SWITCH
__asm__(UNWOUND("unmap",
		"lea 1f(%rip), %rcx; mov $11, %eax; jmp *%rcx; mov $26, %eax; 1: syscall; ret"));
#endif

#ifdef STRAY
__asm__(FUNCTION("unmap", CALL(SYS_munmap) "ret"));
#endif

#ifdef EXITING
/* The end of a thread that libc did not start: there is no stack left after the first call. */
__asm__(UNWOUND("unmap", "nop;" CALL(SYS_munmap) CALL(SYS_exit)));
#endif

#ifdef HARMLESS
/* As in libgomp; then constants, and a call outside the unwind table that releases nothing. */
#ifdef __x86_64__
__asm__(UNWOUND("waits",
		"mov $202, %r8d; 1: mov %r8d, %eax; syscall; test %eax, %eax; jnz 1b; ret"));
__asm__(".text; .fill 64, 1, 6; .byte 0x0f, 0x05; .fill 8, 1, 6");
#endif
__asm__(FUNCTION("asks", CALL(SYS_getpid) "ret"));
#endif

#ifdef SLOW
/* Each call has the whole function decoded, which would take minutes. */
__asm__(UNWOUND("asks", ".rept 100000;" CALL(SYS_getpid) ".endr; ret"));
#endif

#ifdef LARGE
/* Beyond the first megabytes. */
__asm__(".text; .fill 3 << 18, 4, 0x90909090;" UNWOUND("unmap", "nop;" CALL(SYS_munmap) "ret"));
#endif
