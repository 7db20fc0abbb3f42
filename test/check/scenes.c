/*
 * Right and wrong ways to release a buffer, for omh check. Each argument names a scene; "right"
 * holds all those that must give no finding. A comment "at NAME" marks a line that check.sh
 * expects. A rank talks to itself, except in "corrupt", where rank 1 counts rank 0's corrupt
 * messages.
 */
#include <fcntl.h>
#include <mpi.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

/* NOLINTBEGIN(clang-analyzer-optin.mpi.MPI-Checker): it knows only MPI_Wait, and some are wrong */
#define SIZE (256 << 10)
#define ROUNDS 4
#define SELF MPI_COMM_SELF
#define IGNORE MPI_STATUS_IGNORE
#define DONTNEED_LOCKED 24

static char sink[SIZE];
static int file;

static char *map(int flags, int fd)
{
	return mmap(NULL, SIZE, PROT_READ | PROT_WRITE, flags, fd, 0);
}

static char *map_private(void)
{
	return map(MAP_PRIVATE | MAP_ANONYMOUS, -1);
}

static char *map_file(void)
{
	file = memfd_create("scene", 0);
	if (ftruncate(file, SIZE))
		abort();
	return map(MAP_SHARED, file);
}

static void use(const char *buffer, int size)
{
	MPI_Sendrecv(buffer, size, MPI_BYTE, 0, 0, sink, SIZE, MPI_BYTE, 0, 0, SELF, /* at use */
		     IGNORE);
}

/* ---- Routes ---- */

static void by_libc(char *buffer)
{
	madvise(buffer, SIZE, MADV_DONTNEED);
}

static void by_syscall(char *buffer)
{
	syscall(SYS_madvise, buffer, SIZE, MADV_DONTNEED); /* at syscall */
}

static void by_instruction(char *buffer)
{
#if defined(__x86_64__)
	long result = SYS_madvise;

	__asm__ volatile("syscall" /* at inline-x86_64 */
			 : "+a"(result)
			 : "D"(buffer), "S"((long)SIZE), "d"((long)MADV_DONTNEED)
			 : "rcx", "r11", "memory");
#elif defined(__aarch64__)
	register long x8 __asm__("x8") = SYS_madvise, x0 __asm__("x0") = (long)buffer;
	register long x1 __asm__("x1") = SIZE, x2 __asm__("x2") = MADV_DONTNEED;

	__asm__ volatile("svc 0" /* at inline-aarch64 */
			 : "+r"(x0)
			 : "r"(x8), "r"(x1), "r"(x2)
			 : "memory");
#else
	by_syscall(buffer);
#endif
}

static void by_truncation(char *buffer)
{
	(void)buffer;
	if (ftruncate(file, 0) || ftruncate(file, SIZE)) /* at truncate */
		abort();
}

static void by_hole(char *buffer)
{
	(void)buffer;
	fallocate(file, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, 8192, 8192); /* at hole */
}

static void by_new_advice(char *buffer)
{
	madvise(buffer, SIZE, DONTNEED_LOCKED); /* at advice */
}

static void by_posix(char *buffer)
{
	posix_madvise(buffer, SIZE, MADV_REMOVE); /* at posix */
}

static void by_moving_onto(char *buffer)
{
	mremap(map_private(), SIZE, SIZE, MREMAP_MAYMOVE | MREMAP_FIXED, buffer); /* at onto */
}

static void by_moving_away(char *buffer)
{
	munmap(mremap(buffer, SIZE, SIZE, MREMAP_MAYMOVE | MREMAP_FIXED, map_private()), SIZE);
	if (mmap(buffer, SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) !=
	    buffer)
		abort();
}

static void by_both(char *buffer)
{
	by_syscall(buffer);
	by_libc(buffer);
}

static void reuse(char *buffer, int size, void (*release)(char *))
{
	for (int i = 0; i < ROUNDS; i++) {
		use(buffer, size);
		release(buffer);
	}
}

/* ---- Wrong ---- */

static void missed(void)
{
	reuse(map_private(), SIZE, by_syscall);
	reuse(map_private(), SIZE, by_instruction);
	reuse(map_private(), SIZE, by_new_advice);
	reuse(map_private(), SIZE, by_moving_onto);
	reuse(map_file(), SIZE, by_posix);
	reuse(map_file(), SIZE, by_truncation);
	reuse(map_file(), SIZE, by_hole);
}

/* A synchronous send that is still waiting for its receive. */
static void start_send(const char *buffer, int size, MPI_Request *request)
{
	MPI_Issend(buffer, size, MPI_BYTE, 0, 0, SELF, request); /* at start */
}

static void finish_send(MPI_Request *request)
{
	MPI_Recv(sink, SIZE, MPI_BYTE, 0, 0, SELF, IGNORE);
	MPI_Wait(request, IGNORE);
}

static void free_in_header(void *block);

/* MPI calls this from inside MPI_Comm_free. */
static int send_on_delete(MPI_Comm comm, int key, void *block, void *request)
{
	(void)comm, (void)key;
	start_send(block, 10, request);
	return MPI_SUCCESS;
}

static void in_use_since_callback(void)
{
	char *block = malloc(100);
	MPI_Request request;
	MPI_Comm comm;
	int key;

	MPI_Comm_dup(SELF, &comm);
	MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, send_on_delete, &key, &request);
	MPI_Comm_set_attr(comm, key, block);
	MPI_Comm_free(&comm);
	free(block); /* at callback */
	finish_send(&request);
}

/* Both sends complete at once, so MPI gives them one handle. */
static void in_use_when_short(void)
{
	char *block = calloc(1, 100);
	MPI_Request requests[4];

	for (int i = 0; i < 2; i++)
		MPI_Irecv(sink + i, 1, MPI_BYTE, 0, 0, SELF, &requests[i]);
	MPI_Isend("", 1, MPI_BYTE, 0, 0, SELF, &requests[2]);
	MPI_Isend(block, 1, MPI_BYTE, 0, 0, SELF, &requests[3]);
	MPI_Waitall(3, requests, MPI_STATUSES_IGNORE);
	free(block); /* at short */
	MPI_Wait(&requests[3], IGNORE);
}

static void in_use(void)
{
	char *buffer = map_private(), *block = malloc(100), *base;
	MPI_Request request;
	MPI_Win window;

	start_send(buffer, SIZE, &request);
	madvise(buffer + 8192, 4096, MADV_DONTNEED); /* at request */
	finish_send(&request);
	start_send(block + 50, 10, &request);
	free_in_header(block); /* at free */
	finish_send(&request);
	block = malloc(100);
	start_send(block, 100, &request);
	base = realloc(block, 200); /* at realloc */
	finish_send(&request);
	free(base);

	MPI_Ssend_init(buffer, SIZE, MPI_BYTE, 0, 0, SELF, &request);
	MPI_Start(&request);
	madvise(buffer, SIZE, MADV_DONTNEED); /* at persistent */
	finish_send(&request);
	MPI_Request_free(&request);

	MPI_Win_allocate(SIZE, 1, MPI_INFO_NULL, SELF, &base, &window);
	MPI_Win_lock_all(0, window);
	for (int i = 0; i < SIZE; i += 2)
		MPI_Put(buffer + i, 2, MPI_BYTE, 0, i, 2, MPI_BYTE, window);
	madvise(buffer + SIZE - 4096, 4096, MADV_DONTNEED); /* at epoch */
	MPI_Win_unlock_all(window);
	start_send(base, 10, &request);
	MPI_Recv(sink, SIZE, MPI_BYTE, 0, 0, SELF, IGNORE);
	MPI_Win_free(&window); /* at deallocate */
	MPI_Wait(&request, IGNORE);
	in_use_since_callback();
	in_use_when_short();

	MPI_Win_create(buffer, SIZE, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &window);
	madvise(buffer, SIZE, MADV_DONTNEED); /* at window */
	MPI_Win_free(&window);
}

static void crash(void)
{
	char *buffer = map_private();
	MPI_Request request;

	start_send(buffer, SIZE, &request);
	munmap(buffer, SIZE); /* at crash */
	abort();
}

/* ---- Right ---- */

/* Every call that can tell that a request is complete. */
static void complete(int way, MPI_Request *request)
{
	MPI_Request list[100];
	int done = 0, index, indexes[100];

	for (int i = 0; i < 100; i++)
		list[i] = i == 70 ? *request : MPI_REQUEST_NULL;
	/* clang-format off */
	while (!done)
		switch (way) {
		case 0: done = !MPI_Wait(request, IGNORE); break;
		case 1: done = !MPI_Waitall(100, list, MPI_STATUSES_IGNORE); break;
		case 2: done = !MPI_Waitany(100, list, &index, IGNORE); break;
		case 3: MPI_Waitsome(100, list, &done, indexes, MPI_STATUSES_IGNORE); break;
		case 4: MPI_Test(request, &done, IGNORE); break;
		case 5: MPI_Testall(100, list, &done, MPI_STATUSES_IGNORE); break;
		case 6: MPI_Testany(100, list, &index, &done, IGNORE); break;
		case 7: MPI_Testsome(100, list, &done, indexes, MPI_STATUSES_IGNORE); break;
		case 8: done = !MPI_Request_free(request); break;
		default: MPI_Request_get_status(*request, &done, IGNORE);
		}
	/* clang-format on */
}

static void *churn(void *arg)
{
	for (int i = 0; i < 2000; i++) {
		char *volatile block = malloc((size_t)(i % 50 + 1) << 13);

		free(block);
	}
	return arg;
}

static void right_requests(void)
{
	char *buffer = map_private();
	MPI_Datatype ends;
	MPI_Request request;

	for (int way = 0; way < 10; way++) {
		char *block = malloc(SIZE), *neighbour = malloc(10);

		start_send(block, SIZE, &request);
		free(neighbour);
		MPI_Recv(sink, SIZE, MPI_BYTE, 0, 0, SELF, IGNORE);
		complete(way, &request);
		free(block);
	}
	MPI_Wait(&request, IGNORE);

	MPI_Type_vector(2, 1, SIZE - 1, MPI_BYTE, &ends);
	MPI_Type_commit(&ends);
	MPI_Issend(buffer, 1, ends, 0, 0, SELF, &request);
	madvise(buffer + (64 << 10), 64 << 10, MADV_DONTNEED);
	finish_send(&request);
	MPI_Type_free(&ends);

	MPI_Ssend_init(buffer, SIZE, MPI_BYTE, 0, 0, SELF, &request);
	by_libc(buffer);
	MPI_Start(&request);
	finish_send(&request);
	by_libc(buffer);
	MPI_Request_free(&request);
#if MPI_VERSION >= 4
	/* It is given the same handle, and has no buffer. */
	MPI_Barrier_init(SELF, MPI_INFO_NULL, &request);
	MPI_Start(&request);
	by_libc(buffer);
	MPI_Wait(&request, IGNORE);
	MPI_Request_free(&request);
#endif
}

static void right_windows(void)
{
	char *buffer = map_private(), *base;
	MPI_Request request;
	MPI_Win window;

	MPI_Win_allocate(SIZE, 1, MPI_INFO_NULL, SELF, &base, &window);
	MPI_Win_lock_all(0, window);
	MPI_Put(buffer, SIZE, MPI_BYTE, 0, 0, SIZE, MPI_BYTE, window);
	MPI_Rput(buffer, SIZE, MPI_BYTE, 0, 0, SIZE, MPI_BYTE, window, &request);
	MPI_Win_flush_local(0, window);
	by_libc(buffer);
	MPI_Wait(&request, IGNORE);
	MPI_Win_unlock_all(window);
	MPI_Win_free(&window);

	MPI_Win_create_dynamic(MPI_INFO_NULL, MPI_COMM_WORLD, &window);
	MPI_Win_attach(window, buffer, SIZE);
	MPI_Win_detach(window, buffer);
	by_libc(buffer);
	MPI_Win_free(&window);
}

static void right(void)
{
	char *buffer = map_private(), *block = NULL;
	pthread_t thread;

	reuse(map_private(), SIZE, by_moving_away);
	pthread_create(&thread, NULL, churn, NULL);
	reuse(map_private(), SIZE, by_libc);
	reuse(map_private(), SIZE, by_both);
	reuse(map_private(), 100, by_syscall); /* too small to be registered */
	reuse(map_file(), SIZE, by_syscall);   /* shared pages stay */
	use(buffer, SIZE);
	syscall(SYS_madvise, buffer + SIZE / 2, SIZE / 2, MADV_DONTNEED);
	use(buffer, SIZE / 2);
	for (size_t size = SIZE; size < 400 * SIZE; size *= 2) {
		block = realloc(block, size); /* NOLINT(bugprone-suspicious-realloc-usage) */
		use(block, SIZE);
	}
	free(block);
	right_requests();
	right_windows();
	pthread_join(thread, NULL);
}

/* ---- On a network ---- */

static void corrupt(void)
{
	static const char *const names[] = { "libc", "syscall", "instruction", "truncation" };
	void (*const routes[])(char *) = { by_libc, by_syscall, by_instruction, by_truncation };
	int rank;

	MPI_Comm_rank(MPI_COMM_WORLD, &rank);
	for (int route = 0; route < 4; route++) {
		char *buffer = routes[route] == by_truncation ? map_file() : map_private();
		int wrong = 0;

		for (char i = 1; rank == 0 && i <= ROUNDS; i++) {
			memset(buffer, i, SIZE);
			MPI_Ssend(buffer, SIZE, MPI_BYTE, 1, 0, MPI_COMM_WORLD);
			routes[route](buffer);
		}
		for (char i = 1; rank == 1 && i <= ROUNDS; i++) {
			MPI_Recv(sink, SIZE, MPI_BYTE, 0, 0, MPI_COMM_WORLD, IGNORE);
			wrong += sink[SIZE / 2] != i;
		}
		if (rank == 1)
			printf("corrupt after %s: %d\n", names[route], wrong);
	}
}

int main(int argc, char **argv)
{
	static const struct {
		const char *name;
		void (*play)(void);
	} scenes[] = { { "missed", missed },
		       { "in-use", in_use },
		       { "crash", crash },
		       { "right", right },
		       { "corrupt", corrupt } };

	MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &(int){ 0 });
	for (int i = 1; i < argc; i++)
		for (size_t j = 0; j < sizeof(scenes) / sizeof(*scenes); j++)
			if (!strcmp(argv[i], scenes[j].name))
				scenes[j].play();
	puts("played");
	return MPI_Finalize();
}
/* NOLINTEND(clang-analyzer-optin.mpi.MPI-Checker) */

/* As the destructor of a std::vector is, without optimisation. */
#line 1 "/usr/include/c++/vector"
static void free_in_header(void *block)
{
	free(block);
}
