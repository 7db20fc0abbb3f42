/* To its caller a patched system call is the same as before, with and without subscribers. */
#include <dlfcn.h>
#include <execinfo.h>
#include <linux/futex.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <spawn.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "harness.h"

/* Every register but the stack pointer, and the red zone: see registers_*.S. */
struct machine {
	uint64_t general[32], flags, red_zone[16], padding[7];
	uint8_t vectors[512];
};
void run_munmap(const struct machine *before, struct machine *after);
void spoil_vectors(void);

#ifdef __x86_64__
enum {
	NUMBER = 0,
	RESULT = 0,
	START = 7,
	LENGTH = 6,
	GENERAL = 16,
	RED_ZONE = 16
};
#define IS_OVERWRITTEN(i) ((i) == 1 || (i) == 4 || (i) == 11) /* rcx, rsp, r11 */
#define FLAGS 0xcd5					      /* arithmetic, and direction */
#else
enum {
	NUMBER = 8,
	RESULT = 0,
	START = 0,
	LENGTH = 1,
	GENERAL = 31,
	RED_ZONE = 0
};
#define IS_OVERWRITTEN(i) false
#define FLAGS 0xf0000000
#endif

static struct omh_cache *cache;

static void spoil(void *addr, size_t length, unsigned flags, void *arg)
{
	ignore_event(addr, length, flags, arg);
	spoil_vectors();
	errno = EDOM;
}

static void keeps_registers(long number, uint64_t flags)
{
	static struct machine before, after;
	uintptr_t page = (uintptr_t)map(PAGE);

	for (size_t i = 0; i < sizeof(before); i++)
		((uint8_t *)&before)[i] = (uint8_t)random();
	before.general[NUMBER] = (uint64_t)number;
	before.general[START] = page;
	before.general[LENGTH] = PAGE;
	before.flags = flags;
	REQUIRE(remember(cache, page));
	errno = ERANGE;
	run_munmap(&before, &after);
	REQUIRE(errno == ERANGE);
	REQUIRE(is_cached(cache, page) == (number != SYS_munmap));
	before.general[RESULT] = number == SYS_munmap ? 0 : (uint64_t)getpid();
	for (size_t i = 0; i < GENERAL; i++)
		REQUIRE(IS_OVERWRITTEN(i) || before.general[i] == after.general[i]);
	REQUIRE((after.flags & FLAGS) == flags);
	REQUIRE(!memcmp(before.red_zone, after.red_zone, RED_ZONE * sizeof(uint64_t)));
	REQUIRE(!memcmp(before.vectors, after.vectors, sizeof(before.vectors)));
}

static void keeps_errors(void)
{
	char *page = map(PAGE);

	REQUIRE(munmap(page + 1, PAGE) == -1 && errno == EINVAL);
	REQUIRE(syscall(SYS_munmap, page + 1, PAGE) == -1 && errno == EINVAL);
	REQUIRE(syscall(511) == -1 && errno == ENOSYS);
	REQUIRE(syscall(-1) == -1 && errno == ENOSYS);
	errno = ERANGE;
	REQUIRE(!munmap(page, PAGE) && errno == ERANGE);
}

static void keeps_fifth_argument_of_mremap(void)
{
	char *from = map(PAGE), *to = map(PAGE);

	*from = 7;
	REQUIRE(remember(cache, (uintptr_t)from) && remember(cache, (uintptr_t)to));
	REQUIRE(mremap(from, PAGE, PAGE, MREMAP_MAYMOVE | MREMAP_FIXED, to) == to && *to == 7);
	REQUIRE(!is_cached(cache, (uintptr_t)from) && !is_cached(cache, (uintptr_t)to));
}

/* The child of a vfork shares our memory, so its releases are ours. */
static void sees_children(void)
{
	char *page = map(PAGE), *arguments[] = { "true", NULL };
	int status;
	pid_t child;

	REQUIRE(remember(cache, (uintptr_t)page));
	/* NOLINTBEGIN(clang-analyzer-*): what the child of a vfork should not do, but can. */
	child = vfork();
	if (!child)
		_exit(munmap(page, PAGE));
	/* NOLINTEND(clang-analyzer-*) */
	REQUIRE(waitpid(child, &status, 0) == child && !status);
	/* An emulator may make a plain fork of it. */
	REQUIRE(is_cached(cache, (uintptr_t)page) == !msync(page, PAGE, MS_ASYNC));
	child = (pid_t)syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0);
	if (!child)
		_exit(0);
	REQUIRE(waitpid(child, &status, 0) == child && !status);
	REQUIRE(!posix_spawnp(&child, "true", NULL, NULL, arguments, environ));
	REQUIRE(waitpid(child, &status, 0) == child && !status);
}

static void *frames[64];
static int depth;

static void take_backtrace(void *addr, size_t length, unsigned flags, void *arg)
{
	ignore_event(addr, length, flags, arg);
	depth = backtrace(frames, COUNT(frames));
}

static __attribute__((noinline)) void unwinds_through_stub(void)
{
	bool has_libc = false, has_caller = false;
	char *page = map(PAGE);
	Dl_info info;

	backtrace(frames, 1); /* loads the unwinder */
	REQUIRE(!omh_release_subscribe(take_backtrace, NULL));
	REQUIRE(!munmap(page, PAGE));
	REQUIRE(!omh_release_unsubscribe(take_backtrace, NULL));
	for (int i = 0; i < depth; i++) {
		has_libc |= dladdr(frames[i], &info) && info.dli_sname &&
			    strstr(info.dli_sname, "munmap");
		has_caller |= frames[i] == __builtin_return_address(0);
	}
	REQUIRE(has_libc && has_caller);
}

static sem_t cleaned;
static int futexes[2];

static void clean(const int *unused)
{
	(void)unused;
	sem_post(&cleaned);
}

static void cancel_here(int signal)
{
	(void)signal;
	pthread_exit(NULL); /* NOLINT(bugprone-signal-handler): as cancellation does */
}

static void raise_in_hook(void *addr, size_t length, unsigned flags, void *arg)
{
	ignore_event(addr, length, flags, arg);
	if (addr == arg)
		raise(SIGUSR1);
}

/* Through pointers, or the compiler would trust that these never unwind. */
static long (*volatile call_syscall)(long number, ...) = syscall;
static int (*volatile call_munmap)(void *start, size_t length) = munmap;

static void *wait_for_cancel(void *page)
{
	__attribute__((cleanup(clean), unused)) const int guard = 0;

	if (page)
		call_munmap(page, PAGE);
	pthread_setcanceltype(PTHREAD_CANCEL_ASYNCHRONOUS, NULL);
	call_syscall(SYS_futex, &futexes[0], FUTEX_WAIT_PRIVATE, 0, NULL);
	abort();
}

static void cancels_through_stub(void)
{
	char *page = map(PAGE);
	pthread_t thread;

	REQUIRE(!sem_init(&cleaned, 0, 0));
	REQUIRE(!pthread_create(&thread, NULL, wait_for_cancel, NULL));
	/* Until it sleeps in the kernel, and so can be moved to another queue. */
	while (syscall(SYS_futex, &futexes[0], FUTEX_CMP_REQUEUE_PRIVATE, 0, 1, &futexes[1], 0) !=
	       1)
		usleep(1000);
	REQUIRE(!pthread_cancel(thread) && !pthread_join(thread, NULL) && !sem_trywait(&cleaned));

	/* This leaves a callback unfinished, so it comes last. */
	signal(SIGUSR1, cancel_here);
	REQUIRE(!omh_release_subscribe(raise_in_hook, page));
	REQUIRE(!pthread_create(&thread, NULL, wait_for_cancel, page));
	REQUIRE(!pthread_join(thread, NULL) && !sem_trywait(&cleaned));
}

int main(void)
{
#ifdef __x86_64__
	if (!__builtin_cpu_supports("avx")) {
		puts("SKIP: this test uses AVX");
		return 77;
	}
#endif
	alarm(TIME_LIMIT);
	REQUIRE(!omh_init());
	cache = make_cache();
	for (int pass = 0; pass < 2; pass++) {
		for (int i = 0; i < 4; i++)
			keeps_registers(i & 1 ? SYS_munmap : SYS_getpid, i & 2 ? FLAGS : 0);
		keeps_errors();
		keeps_fifth_argument_of_mremap();
		sees_children();
		REQUIRE(pass || !omh_release_subscribe(spoil, NULL));
	}
	unwinds_through_stub();
	cancels_through_stub();
	return 0;
}
