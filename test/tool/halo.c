/* The MPI program of lines.sh: halo WAY. Each way gives the report something else to say. */
#include <dlfcn.h>
#include <link.h>
#include <malloc.h>
#include <mpi.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#define STEPS 10
#define HALO (40 << 20) /* past malloc's largest threshold, so that each block is a mapping */
#define SENT (1 << 20)

static void exchange_halo(char *halo)
{
	MPI_Bcast(halo, SENT, MPI_BYTE, 0, MPI_COMM_WORLD); /* line: sent */
}

static void with_malloc(void)
{
	char *halo = malloc(HALO);

	exchange_halo(halo);
	free(halo); /* line: freed */
}

static void with_mmap(void)
{
	char *halo = mmap(NULL, HALO, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	exchange_halo(halo);
	munmap(halo, HALO); /* line: unmapped */
}

/* As with_malloc, and it uses the memory, which then costs page faults too. */
static void with_filling(void)
{
	char *halo = malloc(HALO);

	exchange_halo(memset(halo, 1, HALO));
	free(halo);
}

static void with_one_buffer(void)
{
	static char *halo;

	exchange_halo(halo = halo ? halo : malloc(HALO));
}

static void with_lengths(int step)
{
	static char halo[STEPS * SENT];

	MPI_Bcast(halo, (step + 1) * SENT, MPI_BYTE, 0, MPI_COMM_SELF);
}

static void with_file(void)
{
	static char halo[SENT];
	MPI_File file;

	MPI_File_open(MPI_COMM_SELF, "halo.data", MPI_MODE_CREATE | MPI_MODE_WRONLY, MPI_INFO_NULL,
		      &file);
	MPI_File_write_all(file, halo, SENT, MPI_BYTE, MPI_STATUS_IGNORE);
	MPI_File_close(&file);
}

/* 16 KiB, half on the heap and half on the stack. */
static void with_gaps(void)
{
	char on_stack[8192] = { 0 }, *on_heap = calloc(1, sizeof(on_stack));
	const int lengths[] = { sizeof(on_stack), sizeof(on_stack) };
	MPI_Aint places[2];
	MPI_Datatype type;

	MPI_Get_address(on_heap, &places[0]);
	MPI_Get_address(on_stack, &places[1]);
	MPI_Type_create_hindexed(2, lengths, places, MPI_BYTE, &type);
	MPI_Type_commit(&type);
	MPI_Bcast(MPI_BOTTOM, 1, type, 0, MPI_COMM_WORLD);
	free(on_heap);
}

static void with_tiny_reductions(void)
{
	for (int i = 0, sum; i < 200000 / STEPS; i++)
		MPI_Allreduce(&i, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_SELF);
}

void __register_frame(const void *frames);

/* As a JIT compiler would, with the program's own frames for want of others. */
static int register_frames(struct dl_phdr_info *program, size_t size, void *unused)
{
	(void)size;
	(void)unused;
	for (int i = 0; i < program->dlpi_phnum; i++) {
		const char *header =
			(const char *)program->dlpi_addr + program->dlpi_phdr[i].p_vaddr;

		if (program->dlpi_phdr[i].p_type == PT_GNU_EH_FRAME)
			__register_frame(header + 4 + *(const int32_t *)(header + 4));
	}
	return 1;
}

/* libgcc calls malloc to sort new frames, and malloc holds its lock while it trims the heap. */
static void with_jit(void)
{
	char *halo;

	mallopt(M_MMAP_MAX, 0);
	halo = malloc(HALO);
	exchange_halo(halo);
	dl_iterate_phdr(register_frames, NULL);
	free(halo);
	malloc_trim(0);
}

/* Starts MPI as a binding does that opens the library by itself. */
static int init_unseen(void)
{
	int (*init)(int *, char ***);
	Dl_info library;

	dladdr(dlsym(RTLD_DEFAULT, "MPI_Get_version"), &library);
	init = dlsym(dlopen(library.dli_fname, RTLD_NOW), "PMPI_Init");
	return init(NULL, NULL);
}

int main(int argc, char **argv)
{
	const char *way = argc > 1 ? argv[1] : "";

	if (!strcmp(way, "unseen") ? init_unseen() : MPI_Init(NULL, NULL))
		return 1;
	for (int step = 0; step < STEPS; step++) {
		if (!strcmp(way, "malloc"))
			with_malloc();
		else if (!strcmp(way, "filled"))
			with_filling();
		else if (!strcmp(way, "once"))
			with_one_buffer();
		else if (!strcmp(way, "growing"))
			with_lengths(step);
		else if (!strcmp(way, "shrinking"))
			with_lengths(STEPS - 1 - step);
		else if (!strcmp(way, "file") && !step)
			with_file();
		else if (!strcmp(way, "mmap"))
			with_mmap();
		else if (!strcmp(way, "gaps"))
			with_gaps();
		else if (!strcmp(way, "jit"))
			with_jit();
		else if (!strcmp(way, "tiny"))
			with_tiny_reductions();
	}
	return MPI_Finalize();
}
