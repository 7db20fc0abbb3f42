/* Calls the real libibverbs, and keeps its calls to itself away from the doors. See next.h. */
#include "next.h"

#include <errno.h>
#include <link.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define LIBRARY "libibverbs.so"
/* IBV_ACCESS_OPTIONAL_RANGE, which old headers lack. */
#define OPTIONAL_ACCESS 0x3ff00000u

struct verbs_next verbs_next;

struct library {
	uintptr_t base;
	const ElfW(Dyn) * dynamic;
	uintptr_t read_only,
		read_only_end; /* the pages that the loader protected after relocation */
};

static uintptr_t page_size(void)
{
	return (uintptr_t)sysconf(_SC_PAGESIZE);
}

static int find_library(struct dl_phdr_info *info, size_t size, void *arg)
{
	struct library *library = arg;

	(void)size;
	if (strncmp(basename(info->dlpi_name), LIBRARY, strlen(LIBRARY)) != 0)
		return 0;
	library->base = info->dlpi_addr;
	for (size_t i = 0; i < info->dlpi_phnum; i++) {
		const ElfW(Phdr) *header = &info->dlpi_phdr[i];
		const uintptr_t start = info->dlpi_addr + header->p_vaddr;

		if (header->p_type == PT_DYNAMIC)
			library->dynamic = (const ElfW(Dyn) *)start;
		if (header->p_type == PT_GNU_RELRO) {
			library->read_only = start & -page_size();
			library->read_only_end = (start + header->p_memsz) & -page_size();
		}
	}
	return 1;
}

static uintptr_t value_of(const struct library *library, ElfW(Sxword) tag)
{
	for (const ElfW(Dyn) *entry = library->dynamic; entry->d_tag != DT_NULL; entry++)
		if (entry->d_tag == tag)
			return entry->d_un.d_val;
	return 0;
}

/* glibc adds the base to these entries on most processors, but not on RISC-V. */
static const void *table_of(const struct library *library, ElfW(Sxword) tag)
{
	const uintptr_t address = value_of(library, tag);

	return (const void *)(address < library->base ? library->base + address : address);
}

static bool store(const struct library *library, uintptr_t slot, void *function)
{
	const bool is_read_only = slot >= library->read_only && slot < library->read_only_end;
	void *const page = (void *)(slot & -page_size());

	if (is_read_only && mprotect(page, page_size(), PROT_READ | PROT_WRITE))
		return false;
	atomic_store((void *_Atomic *)slot, function);
	if (is_read_only)
		mprotect(page, page_size(), PROT_READ);
	return true;
}

static bool rebind(const struct library *library, ElfW(Sxword) table, ElfW(Sxword) size)
{
	const Elf64_Rela *const relocations = table_of(library, table);
	const Elf64_Sym *const symbols = table_of(library, DT_SYMTAB);
	const char *const names = table_of(library, DT_STRTAB);

	for (size_t i = 0, count = value_of(library, size) / sizeof(*relocations); i < count; i++) {
		const char *name = names + symbols[ELF64_R_SYM(relocations[i].r_info)].st_name;
		void *function =
			strcmp(name, "ibv_reg_mr_iova") == 0	? (void *)verbs_next.reg_mr_iova
			: strcmp(name, "ibv_reg_mr_iova2") == 0 ? (void *)verbs_next.reg_mr_iova2
								: NULL;

		if (function && !store(library, library->base + relocations[i].r_offset, function))
			return false;
	}
	return true;
}

const char *verbs_next_bind(const struct verbs_next *next)
{
	struct library library = { 0 };

	verbs_next = *next;
	if (sizeof(void *) != sizeof(Elf64_Addr))
		return "it needs a 64-bit process";
	if (!next->reg_mr || !next->dereg_mr || !dl_iterate_phdr(find_library, &library))
		return "verbs is not in " LIBRARY;
	if (!rebind(&library, DT_JMPREL, DT_PLTRELSZ) || !rebind(&library, DT_RELA, DT_RELASZ))
		return strerror(errno);
	return NULL;
}

struct ibv_mr *verbs_next_register(struct ibv_pd *pd, void *addr, size_t length, unsigned access)
{
	/* Only the newest function drops an optional flag that the kernel does not know. */
	if (access & OPTIONAL_ACCESS && verbs_next.reg_mr_iova2)
		return verbs_next.reg_mr_iova2(pd, addr, length, (uintptr_t)addr, access);
	return verbs_next.reg_mr(pd, addr, length, (int)access);
}
