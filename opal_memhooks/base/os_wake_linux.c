/* Waking a thread on Linux. Hooks ring and signal, so this uses general registers only. */
#include <sys/syscall.h>
#include <time.h>

#include "base/os.h"

/* Not every libc's headers bring the kernel's. */
#define WAIT_PRIVATE 128
#define WAKE_PRIVATE 129

void omh_os_signal_fd(int fd)
{
	static const uint64_t one = 1;

	omh_syscall(SYS_write, (uintptr_t)fd, (uintptr_t)&one, sizeof(one), 0, 0, 0);
}

void omh_os_ring(_Atomic uint32_t *bell)
{
	if (!atomic_exchange(bell, 1))
		omh_syscall(SYS_futex, (uintptr_t)bell, WAKE_PRIVATE, 1, 0, 0, 0);
}

void omh_os_await(_Atomic uint32_t *bell)
{
	/* Nothing tells a thread that the program's last one has exited, so it has to look. */
	static const struct timespec longest = { 0, 250000000 };

	omh_syscall(SYS_futex, (uintptr_t)bell, WAIT_PRIVATE, 0, (uintptr_t)&longest, 0, 0);
}
