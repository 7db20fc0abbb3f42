/*
 * mpi4py and others ask whether MPI has a newer call by a weak reference to it. The loader binds
 * that to our wrapper even if MPI lacks the call, so this puts back the null that it would have
 * had.
 */
#include <dlfcn.h>
#include <fcntl.h>
#include <link.h>
#include <string.h>
#include <unistd.h>

#include "wrap.h"

/* Whether the loader has added the object's base to these depends on the processor. */
static uintptr_t dynamic_entry(const struct link_map *map, Elf64_Sxword tag, bool is_address)
{
	for (const Elf64_Dyn *entry = map->l_ld; entry && entry->d_tag != DT_NULL; entry++)
		if (entry->d_tag == tag)
			return entry->d_un.d_ptr +
			       (is_address && entry->d_un.d_ptr < map->l_addr ? map->l_addr : 0);
	return 0;
}

/* The slot is read-only by now, which this way of writing ignores. */
static void clear(uintptr_t slot)
{
	const int memory = open("/proc/self/mem", O_WRONLY | O_CLOEXEC);
	const void *null = NULL;

	if (pwrite(memory, &null, sizeof(null), (off_t)slot) < 0)
		omh_warn("the program may try calls that its MPI lacks",
			 "cannot write to /proc/self/mem");
	if (memory >= 0)
		close(memory);
}

static void unbind_in(const struct link_map *map)
{
	const Elf64_Rela *relocations = (const void *)dynamic_entry(map, DT_RELA, true);
	const Elf64_Sym *symbols = (const void *)dynamic_entry(map, DT_SYMTAB, true);
	const char *names = (const void *)dynamic_entry(map, DT_STRTAB, true);
	const size_t count = dynamic_entry(map, DT_RELASZ, false) / sizeof(*relocations);

	if (!relocations || !symbols || !names)
		return;
	/* Those that name no symbol come first. */
	for (size_t i = dynamic_entry(map, DT_RELACOUNT, false); i < count; i++) {
		const Elf64_Sym *symbol = &symbols[ELF64_R_SYM(relocations[i].r_info)];
		const uintptr_t slot = map->l_addr + relocations[i].r_offset;
		const char *name = names + symbol->st_name;

		if (symbol->st_shndx == SHN_UNDEF && ELF64_ST_BIND(symbol->st_info) == STB_WEAK &&
		    !strncmp(name + (*name == 'P'), "MPI", 3) && *(void **)slot &&
		    mpi_abi_is_ours(*(void **)slot) && !mpi_abi_find(name))
			clear(slot);
	}
}

void wrap_unbind_missing(void)
{
	static const struct link_map *_Atomic newest;
	struct link_map *first = NULL, *last;

	dlinfo(dlopen(NULL, RTLD_LAZY), RTLD_DI_LINKMAP, &first);
	for (last = first; last && last->l_next;)
		last = last->l_next;
	if (atomic_exchange(&newest, last) == last)
		return;
	for (const struct link_map *map = first; map; map = map->l_next)
		unbind_in(map);
}
