/* heap SCENE: succeeds if the heap behaves as --keep-memory promises. Each waits, and none times.
 */
#include <err.h>
#include <errno.h>
#include <malloc.h>
#include <pthread.h>
#include <sched.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#ifdef OPENS_FABRIC
#include <rdma/fabric.h>
#endif
#ifdef IN_RANK
#include <mpi.h>
#else
#define MPI_Init(...) (void)0
#define MPI_Finalize() (void)0
#endif

#define MIB ((size_t)1 << 20)
/* Over the largest block that malloc would come to keep by itself. */
#define BLOCK (40 * MIB)

static size_t resident(void)
{
	FILE *const file = fopen("/proc/self/statm", "r");
	char text[128] = "";

	if (!file || !fgets(text, sizeof(text), file) || fclose(file))
		err(EXIT_FAILURE, "statm");
	return strtoul(strchr(text, ' '), NULL, 10) * (size_t)getpagesize();
}

static void *touched(size_t size)
{
	void *volatile block = malloc(size);

	memset(block, 1, size);
	return block;
}

static bool maps_large_blocks(void)
{
	char *volatile block = malloc(4 * BLOCK);
	const bool is_mapped = block > (char *)sbrk(0);

	free(block);
	return is_mapped;
}

static bool falls_below(size_t bytes)
{
	for (int i = 0; i < 6000 && resident() >= bytes; i++)
		usleep(10000);
	return resident() < bytes;
}

static bool stays(void)
{
	const size_t start = resident();

	/* If the thread's first look comes only now, it trims once, and learns from the next. */
	for (int i = 0; i < 20; i++) {
		void *const block = touched(BLOCK);

		usleep(50000);
		free(block);
		usleep(250000);
		if (resident() > start + BLOCK / 2)
			return true;
	}
	return false;
}

static bool reuses(void)
{
	return !maps_large_blocks() && stays();
}

static bool churns(void)
{
	for (int i = 0; i < 20; i++)
		free(touched(BLOCK));
	return true;
}

static bool empties_holes(void)
{
	const size_t start = resident();
	void *const first = touched(BLOCK), *const pin = touched(MIB), *larger;
	bool is_bounded;

	free(first);
	larger = touched(BLOCK + MIB);
	is_bounded = falls_below(start + BLOCK * 14 / 10);
	free(larger);
	free(pin);
	return is_bounded;
}

static bool yields_to_mappings(void)
{
	const size_t start = resident();

	free(touched(BLOCK));
	return mmap(NULL, BLOCK, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE,
		    -1, 0) != MAP_FAILED &&
	       falls_below(start + BLOCK * 14 / 10);
}

static bool spares_children(void)
{
	int status;

	if (fork() == 0)
		_exit(!maps_large_blocks());
	return wait(&status) > 0 && status == 0 && !maps_large_blocks();
}

static bool gives_up_when_blind(void)
{
	for (int fd = 3; fd < 1024; fd++)
		close(fd);
	for (int i = 0; i < 6000 && !maps_large_blocks(); i++)
		usleep(10000);
	return maps_large_blocks();
}

/* This flag needs no privilege, and like CLONE_NEWUSER it fails where there is another thread. */
static bool allows_unshare(void)
{
	return (unshare(CLONE_THREAD) == 0 || errno != EINVAL) && maps_large_blocks();
}

static bool ends_with_main_thread(void)
{
	pthread_exit(NULL);
}

int main(int argc, char **argv)
{
	static const struct {
		const char *name;
		bool (*holds)(void);
	} scenes[] = {
		{ "usual", maps_large_blocks },
		{ "reuse", reuses },
		{ "holes", empties_holes },
		{ "mapping", yields_to_mappings },
		{ "fork", spares_children },
		{ "closed", gives_up_when_blind },
		{ "unshare", allows_unshare },
		{ "pthread_exit", ends_with_main_thread },
		{ "churn", churns },
	};

#ifdef OPENS_FABRIC
	fi_fabric(&(struct fi_fabric_attr){ .prov_name = "cxi" }, NULL, NULL);
#endif
	for (size_t i = 0; argc == 2 && i < sizeof(scenes) / sizeof(*scenes); i++)
		if (strcmp(argv[1], scenes[i].name) == 0) {
			bool holds;

			MPI_Init(NULL, NULL);
			holds = scenes[i].holds();
			MPI_Finalize();
			return !holds;
		}
	errx(2, "usage: heap SCENE");
}
