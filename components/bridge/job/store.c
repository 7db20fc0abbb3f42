/*
 * A call into a hung file system cannot be interrupted, so a thread makes it, and the exit of the
 * process ends that thread. pthread_create may not be called in _exit, and glibc 2.17 keeps it in
 * another library. So libc knows nothing of this thread, which makes bare system calls alone.
 */
#include "store.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/futex.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#define THREAD_FLAGS                                                                               \
	(CLONE_VM | CLONE_FS | CLONE_FILES | CLONE_SIGHAND | CLONE_THREAD | CLONE_SYSVSEM |        \
	 CLONE_CHILD_CLEARTID)
/* The group is the site's, where the folder has its setgid bit. */
#define MODE 0640

/* clone by the name that sanitizers leave alone: they would take it for a fork. */
/* NOLINTNEXTLINE(bugprone-reserved-identifier) */
extern __typeof__(clone) __clone __attribute__((weak));

/* One that is slow at the start of a job must not cost the job its record at the end. */
static struct errand {
	struct store store;
	char draft[sizeof(((struct store *)0)->path) + 32];
	size_t length;
	_Atomic pid_t owner; /* cleared by the kernel, once the thread has left its stack */
	_Atomic bool is_abandoned;
	_Atomic int error;
	_Alignas(16) char stack[16384];
} errands[2];

/*
 * Gives a negative errno. The thread shares its maker's errno, and may outlive the wait, so it must
 * not set that. The number is a constant, which shows the survey that no memory is released here.
 */
#if defined(__x86_64__)
#define CALL(name, a, b, c, d)                                                                     \
	__extension__({                                                                            \
		const long fourth_ = (long)(d), first_ = (long)(a), second_ = (long)(b),           \
			   third_ = (long)(c);                                                     \
		long result_;                                                                      \
		__asm__ volatile("mov %5, %%r10; mov %1, %%eax; syscall"                           \
				 : "=&a"(result_)                                                  \
				 : "i"(SYS_##name), "D"(first_), "S"(second_), "d"(third_),        \
				   "r"(fourth_)                                                    \
				 : "rcx", "r10", "r11", "memory");                                 \
		result_;                                                                           \
	})
#elif defined(__aarch64__)
#define CALL(name, a, b, c, d)                                                                     \
	__extension__({                                                                            \
		long result_;                                                                      \
		__asm__ volatile("mov x0, %2; mov x1, %3; mov x2, %4; mov x3, %5; mov x8, %1\n"    \
				 "svc 0; mov %0, x0"                                               \
				 : "=r"(result_)                                                   \
				 : "i"(SYS_##name), "r"((long)(a)), "r"((long)(b)),                \
				   "r"((long)(c)), "r"((long)(d))                                  \
				 : "x0", "x1", "x2", "x3", "x8", "memory");                        \
		result_;                                                                           \
	})
#else
#define CALL(name, a, b, c, d)                                                                     \
	__extension__({                                                                            \
		const long result_ = syscall(SYS_##name, a, b, c, d, 0);                           \
		result_ < 0 ? -errno : result_;                                                    \
	})
#endif
#ifndef SYS_renameat
#define SYS_renameat SYS_renameat2
#endif

static long write_draft(const struct errand *errand, long fd)
{
	long result = 0, closed;

	CALL(fchmod, fd, MODE, 0, 0);
	for (size_t done = 0; result >= 0 && done < errand->length; done += (size_t)result)
		if (!(result =
			      CALL(write, fd, errand->store.text + done, errand->length - done, 0)))
			result = -ENOSPC;
	/* NFS tells of a full disk only here. */
	closed = CALL(close, fd, 0, 0, 0);
	return result < 0 ? result : closed;
}

static long replace(const struct errand *errand)
{
	long result = CALL(openat, AT_FDCWD, errand->draft, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC,
			   MODE);

	if (result < 0)
		return result;
	result = write_draft(errand, result);
	/* By now the file may have been replaced with a later one. */
	if (!result && errand->is_abandoned)
		result = -ETIMEDOUT;
	if (!result)
		result = CALL(renameat, AT_FDCWD, errand->draft, AT_FDCWD, errand->store.path);
	if (result)
		CALL(unlinkat, AT_FDCWD, errand->draft, 0, 0);
	return result;
}

static int run(void *arg)
{
	struct errand *errand = arg;

	errand->error = (int)-(errand->length ? replace(errand)
					      : CALL(unlinkat, AT_FDCWD, errand->store.path, 0, 0));
	return 0;
}

struct store *store_take(void)
{
	for (size_t i = 0; i < sizeof(errands) / sizeof(*errands); i++) {
		pid_t none = 0;

		if (atomic_compare_exchange_strong(&errands[i].owner, &none, getpid())) {
			*errands[i].store.text = '\0';
			return &errands[i].store;
		}
	}
	return NULL;
}

/* The thread takes no signal. That includes the SIGXFSZ that its own write may raise. */
static int start(struct errand *errand)
{
	sigset_t all, old;
	int error = 0;

	memset(&all, 0xff, sizeof(all)); /* sigfillset leaves out libc's own */
	syscall(SYS_rt_sigprocmask, SIG_SETMASK, &all, &old, _NSIG / 8);
	if ((__clone ? __clone : clone)(run, errand->stack + sizeof(errand->stack), THREAD_FLAGS,
					errand, NULL, NULL, &errand->owner) < 0)
		error = errno;
	syscall(SYS_rt_sigprocmask, SIG_SETMASK, &old, NULL, _NSIG / 8);
	return error;
}

int store_commit(struct store *store, unsigned wait_ms)
{
	struct errand *errand = (struct errand *)store;
	const char *name = strrchr(store->path, '/') + 1;
	struct timespec deadline;
	int error;

	/* omh summary passes over a name that starts with a dot. */
	clock_gettime(CLOCK_MONOTONIC, &deadline);
	snprintf(errand->draft, sizeof(errand->draft), "%.*s.%s.%lx", (int)(name - store->path),
		 store->path, name, deadline.tv_nsec);
	errand->length = strlen(store->text);
	errand->is_abandoned = false;
	if ((error = start(errand))) {
		errand->owner = 0;
		return error;
	}
	deadline.tv_nsec += (long)wait_ms * 1000000;
	deadline.tv_sec += deadline.tv_nsec / 1000000000;
	deadline.tv_nsec %= 1000000000;
	for (pid_t owner; (owner = errand->owner);)
		if (syscall(SYS_futex, &errand->owner, FUTEX_WAIT_BITSET, owner, &deadline, NULL,
			    FUTEX_BITSET_MATCH_ANY) &&
		    errno != EAGAIN && errno != EINTR) {
			errand->is_abandoned = true;
			return ETIMEDOUT;
		}
	return errand->error;
}
