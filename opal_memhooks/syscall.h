#ifndef OMH_SYSCALL_H
#define OMH_SYSCALL_H

#include <stdint.h>

/* A Linux system call that no hook sees. Gives a negative errno and leaves errno alone. */
long omh_syscall(long number, uintptr_t a, uintptr_t b, uintptr_t c, uintptr_t d, uintptr_t e,
		 uintptr_t f);

#endif
