/* Finds the program's own call behind an MPI call, and the file that an address belongs to. */
#include "site.h"

#include <execinfo.h>
#include <limits.h>
#include <link.h>
#include <pthread.h>
#include <string.h>
#include <unistd.h>

#include "private.h"

#define FRAMES 16
#define REMEMBERED 1024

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

/* Each call asks, so answers are kept: the address, doubled, plus one bit. */
static bool is_in_binding(const void *address)
{
	static _Atomic uintptr_t answers[REMEMBERED];
	_Atomic uintptr_t *slot = &answers[(uintptr_t)address % REMEMBERED];
	uintptr_t answer = atomic_load_explicit(slot, memory_order_relaxed), offset;

	if (answer >> 1 != (uintptr_t)address) {
		const char *module = site_module(address, &offset);

		answer = (uintptr_t)address << 1 |
			 (module && !strncmp(basename(module), "libmpi", 6));
		atomic_store_explicit(slot, answer, memory_order_relaxed);
	}
	return answer & 1;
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
