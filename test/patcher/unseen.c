/* A module for steps.c whose functions make code, or an io_uring, in each way that there is. */
#include <fcntl.h>
#include <pthread.h>
#include <sys/shm.h>
#include <sys/syscall.h>

#include "components/memory/common/own.h"
#include "harness.h"

#define TEXT (PROT_READ | PROT_EXEC)
#define IO_URING_SETUP 425
#define RING_REQUESTS 0x10000000
#define SKIP 77

void map_code(void)
{
	REQUIRE(mmap(NULL, PAGE, TEXT | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) !=
		MAP_FAILED);
}

void protect_code(void)
{
	REQUIRE(!mprotect(map(PAGE), PAGE, TEXT));
}

/* As a JIT compiler does where memory may not be both writable and executable. */
void map_file_as_code(void)
{
	const int fd = open("/proc/self/exe", O_RDONLY);

	REQUIRE(mmap(NULL, PAGE, TEXT, MAP_PRIVATE, fd, 0) != MAP_FAILED && !close(fd));
}

void attach_code(void)
{
	const int id = shmget(IPC_PRIVATE, PAGE, 0700);

	REQUIRE(shmat(id, NULL, SHM_EXEC) != (void *)-1 && !shmctl(id, IPC_RMID, NULL));
}

/* Writable, so that the survey of the object no longer holds. */
void rewrite_self(void)
{
	REQUIRE(!mprotect((void *)((uintptr_t)rewrite_self & -PAGE), PAGE, TEXT | PROT_WRITE));
}

void protect_own_code(void)
{
	uint64_t *page = (void *)map(PAGE);

	page[OMH_OWN_CODE_INDEX] = OMH_OWN_CODE;
	REQUIRE(!mprotect(page, PAGE, TEXT));
}

static void *rest(void *unused)
{
	pause();
	return unused;
}

void start_thread(void)
{
	pthread_t thread;

	REQUIRE(!pthread_create(&thread, NULL, rest, NULL));
}

static int set_up_ring(uint32_t idle)
{
	uint32_t params[30] = { [4] = idle };
	const int fd = (int)syscall(IO_URING_SETUP, 8, params);

	if (fd < 0)
		_exit(SKIP);
	return fd;
}

static void map_ring(int fd)
{
	REQUIRE(mmap(NULL, 512, PROT_READ, MAP_SHARED, fd, RING_REQUESTS) != MAP_FAILED);
}

void open_ring(void)
{
	set_up_ring(0);
}

/* A ring that has been registered with itself needs no descriptor. */
void open_ring_and_close(void)
{
	const int fd = set_up_ring(0);

	map_ring(fd);
	REQUIRE(!close(fd));
}

void open_own_ring(void)
{
	const int fd = set_up_ring(OMH_OWN_RING_IDLE);

	map_ring(fd);
	REQUIRE(!fcntl(fd, F_SETSIG, OMH_OWN_RING_SIGNAL));
}

void fail_to_open_ring(void)
{
	REQUIRE(syscall(IO_URING_SETUP, 0, NULL) < 0);
}
