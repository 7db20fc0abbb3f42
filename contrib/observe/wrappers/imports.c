#include "imports.h"

#include <ctype.h>
#include <dlfcn.h>
#include <fcntl.h>
#include <link.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "contrib/observe/mpi/mpi_abi.h"
#include "contrib/observe/mpi/site.h"
#include "known.h"

#define NAME_SIZE 96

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

/* "PMPI_" and C's spelling of a call, from any of its names, such as Fortran's mpi_isend_f08_. */
static void spell(char name[static NAME_SIZE], const char *symbol)
{
	char *end;

	snprintf(name, NAME_SIZE, "P%s", symbol + (toupper(*symbol) == 'P'));
	if (name[1] == 'M')
		return;
	for (char *c = name; c <= strchr(name, '_') + 1; c++)
		*c = (char)toupper(*c);
	if ((end = strstr(name, "_f08")) || (end = strstr(name, "_cptr")))
		*end = '\0';
	for (end = strchr(name, '\0'); end[-1] == '_';)
		*--end = '\0';
}

static void note_if_unknown(const char *symbol)
{
	char name[NAME_SIZE], why[MPI_UNSEEN_SIZE];
	const void *function;

	spell(name, symbol);
	if (mpi_abi_is_ours(dlsym(RTLD_DEFAULT, name)) || known_needs_no_wrapper(name + 1))
		return;
	/* Programs give such names to functions of their own. */
	function = mpi_abi_find(symbol);
	if (!function || site_owner(function) == SITE_PROGRAM)
		return;
	snprintf(why, sizeof(why), "the program uses %.80s, which this omh does not know", symbol);
	mpi_note_unseen(why);
}

static bool is_mpi_name(const char *name)
{
	name += *name == 'P' || *name == 'p';
	return !strncmp(name, "MPI_", 4) || !strncmp(name, "MPIX_", 5) ||
	       !strncmp(name, "mpi_", 4) || !strncmp(name, "mpix_", 5);
}

static void review(const struct link_map *map, Elf64_Sxword table, Elf64_Sxword size, size_t first)
{
	const Elf64_Rela *relocations = (const void *)dynamic_entry(map, table, true);
	const Elf64_Sym *symbols = (const void *)dynamic_entry(map, DT_SYMTAB, true);
	const char *names = (const void *)dynamic_entry(map, DT_STRTAB, true);
	const size_t count = dynamic_entry(map, size, false) / sizeof(*relocations);
	const bool is_programs = site_owner(map->l_ld) == SITE_PROGRAM;

	for (size_t i = first; relocations && symbols && names && i < count; i++) {
		const Elf64_Sym *symbol = &symbols[ELF64_R_SYM(relocations[i].r_info)];
		const uintptr_t slot = map->l_addr + relocations[i].r_offset;
		const char *name = names + symbol->st_name;

		if (symbol->st_shndx != SHN_UNDEF || !is_mpi_name(name))
			continue;
		/* mpi4py and others ask whether MPI has a newer call by a weak reference to it. The
		 * loader binds that to our wrapper even if MPI lacks the call. */
		if (table == DT_RELA && ELF64_ST_BIND(symbol->st_info) == STB_WEAK &&
		    mpi_abi_is_ours(*(void **)slot) && !mpi_abi_find(name))
			clear(slot);
		if (is_programs && ELF64_ST_TYPE(symbol->st_info) != STT_OBJECT)
			note_if_unknown(name);
	}
}

void imports_review(void)
{
	static const struct link_map *_Atomic newest;
	struct link_map *first = NULL, *last;
	const struct link_map *map, *reviewed;

	dlinfo(dlopen(NULL, RTLD_LAZY), RTLD_DI_LINKMAP, &first);
	for (last = first; last && last->l_next;)
		last = last->l_next;
	reviewed = atomic_exchange(&newest, last);
	for (map = first; map && map != reviewed;)
		map = map->l_next;
	/* If that object has been unloaded, there is no telling which are new. */
	for (map = map ? map->l_next : first; map; map = map->l_next) {
		/* Relocations that name no symbol come first. */
		review(map, DT_RELA, DT_RELASZ, dynamic_entry(map, DT_RELACOUNT, false));
		review(map, DT_JMPREL, DT_PLTRELSZ, 0);
	}
	dlerror();
}
