/* Finds the program's own call behind an MPI call, and the file that an address belongs to. */
#include "site.h"

#include <dlfcn.h>
#include <execinfo.h>
#include <limits.h>
#include <link.h>
#include <pthread.h>
#include <string.h>
#include <unistd.h>

#include "component.h"

#define FRAMES 16
#define REMEMBERED 1024

static char program[PATH_MAX];

static void find_program(void)
{
	if (readlink("/proc/self/exe", program, sizeof(program) - 1) < 0)
		*program = '\0';
}

const char *site_module(const void *address, uintptr_t *offset)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	struct link_map *map;
	Dl_info info;

	*offset = (uintptr_t)address;
	if (!dladdr1(address, &info, (void **)&map, RTLD_DL_LINKMAP))
		return NULL;
	*offset -= map->l_addr;
	if (*map->l_name)
		return map->l_name;
	pthread_once(&once, find_program);
	return *program ? program : info.dli_fname;
}

/* dladdr searches a whole symbol table, so answers are kept: the address, doubled, plus one bit. */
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
