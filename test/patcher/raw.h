/* System calls made in place, as some allocators and hook libraries make them. */
#ifndef RAW_H
#define RAW_H

#include <sys/syscall.h>

#ifdef __x86_64__
#define raw(number, a, b, c)                                                                       \
	({                                                                                         \
		long result;                                                                       \
		__asm__ volatile(".p2align 3; mov %1, %%eax; syscall"                              \
				 : "=&a"(result)                                                   \
				 : "i"(number), "D"(a), "S"(b), "d"((long)(c))                     \
				 : "rcx", "r11", "memory");                                        \
		result;                                                                            \
	})
#else
#define raw(number, a, b, c)                                                                       \
	({                                                                                         \
		long result;                                                                       \
		__asm__ volatile(                                                                  \
			"mov x0, %2; mov x1, %3; mov x2, %4; mov x8, %1; svc 0; mov %0, x0"        \
			: "=r"(result)                                                             \
			: "i"(number), "r"(a), "r"(b), "r"((long)(c))                              \
			: "x0", "x1", "x2", "x8", "memory");                                       \
		result;                                                                            \
	})
#endif

#endif
