/* Finds the program's own call behind an MPI call, and the file that an address belongs to. */
#include "site.h"

#include <execinfo.h>
#include <fnmatch.h>
#include <limits.h>
#include <link.h>
#include <pthread.h>
#include <string.h>
#include <unistd.h>

#include "mpi_abi.h"

#define FRAMES 16
#define REMEMBERED 1024
#define MPI_PARTS "@(mca_|libmca_|libopen-pal|libopen-rte)*"
#define MPI_BINDINGS "libmpi?(ch)?(_)@(fort|f77|f90|mpifh|usempi|cxx|java)*"

OMH_TLS unsigned mpi_depth;
static char program[PATH_MAX];

static void find_program(void)
{
	if (readlink("/proc/self/exe", program, sizeof(program) - 1) < 0)
		strcpy(program, "program");
}

struct search {
	uintptr_t address; /* and then the offset */
	const char *module;
};

static int look_in(struct dl_phdr_info *object, size_t size, void *arg)
{
	struct search *search = arg;
	const uintptr_t offset = search->address - object->dlpi_addr;

	(void)size;
	for (size_t i = 0; i < object->dlpi_phnum; i++) {
		const Elf64_Phdr *segment = &object->dlpi_phdr[i];

		if (segment->p_type == PT_LOAD && offset - segment->p_vaddr < segment->p_memsz) {
			*search = (struct search){ offset, object->dlpi_name };
			return 1;
		}
	}
	return 0;
}

/* dladdr would search a symbol table, under a lock that dlopen holds while it calls malloc. */
const char *site_module(const void *address, uintptr_t *offset)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	struct search search = { (uintptr_t)address, NULL };

	dl_iterate_phdr(look_in, &search);
	*offset = search.address;
	if (!search.module || *search.module)
		return search.module;
	pthread_once(&once, find_program);
	return program;
}

/* An MPI's bindings have many names, so its C library is known by what it defines. Not by
 * PMPI_Init, which omh protect's preload defines too, to pass the program's call on. */
static bool is_c_library(const char *module)
{
	static const void *_Atomic function;

	if (!function)
		function = mpi_abi_find("PMPI_Comm_rank");
	return module == site_module(function, &(uintptr_t){ 0 });
}

static enum site_owner look_up_owner(const void *address)
{
	const char *module = site_module(address, &(uintptr_t){ 0 });
	const char *name = module && module != program ? basename(module) : NULL;

	if (!name)
		return SITE_PROGRAM;
	if (mpi_abi_is_ours(address) || is_c_library(module) ||
	    !fnmatch(MPI_PARTS, name, FNM_EXTMATCH))
		return SITE_MPI;
	return fnmatch(MPI_BINDINGS, name, FNM_EXTMATCH) ? SITE_PROGRAM : SITE_BINDING;
}

/* Each call asks, so answers are kept: the address, and the owner in two bits below it. */
enum site_owner site_owner(const void *address)
{
	static _Atomic uintptr_t answers[REMEMBERED];
	_Atomic uintptr_t *slot = &answers[(uintptr_t)address % REMEMBERED];
	uintptr_t answer = atomic_load_explicit(slot, memory_order_relaxed);

	if (answer >> 2 != (uintptr_t)address) {
		answer = (uintptr_t)address << 2 | look_up_owner(address);
		atomic_store_explicit(slot, answer, memory_order_relaxed);
	}
	return (enum site_owner)(answer & 3);
}

static bool is_in_binding(const void *address)
{
	return site_owner(address) == SITE_BINDING;
}

const void *site_of_call(const struct mpi_call *call)
{
	void *frames[FRAMES];
	int count, i = 0;

	if (!is_in_binding(call->return_address))
		return call->return_address;
	count = backtrace(frames, FRAMES);
	while (i < count && frames[i] != call->return_address)
		i++;
	while (i < count && is_in_binding(frames[i]))
		i++;
	return i < count ? frames[i] : call->return_address;
}
