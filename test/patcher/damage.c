/* damage HOW FILE: changes the program headers of a shared object so that it still loads. */
#include <elf.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

#include "harness.h"

static Elf64_Phdr *find(Elf64_Ehdr *elf, uint32_t type)
{
	Elf64_Phdr *segments = (void *)((char *)elf + elf->e_phoff), *found = NULL;

	for (size_t i = 0; i < elf->e_phnum; i++)
		if (segments[i].p_type == type)
			found = &segments[i];
	REQUIRE(found);
	return found;
}

/* The header of the build id, which comes after the others' segments, makes room for one more. */
static void add_text(Elf64_Ehdr *elf, uint64_t offset, uint64_t length)
{
	const Elf64_Phdr *last = find(elf, PT_LOAD);
	const uint64_t address = (last->p_vaddr + last->p_memsz + 0xffff) & ~(uint64_t)0xffff;

	*find(elf, PT_NOTE) = (Elf64_Phdr){ PT_LOAD, PF_R | PF_X, offset, address,
					    address, length,	  length, PAGE };
}

int main(int argc, char **argv)
{
	const uint64_t beyond = 1 << 20, huge = (uint64_t)8 << 30;
	const int fd = argc == 3 ? open(argv[2], O_RDWR) : -1;
	struct stat status;

	REQUIRE(fd >= 0 && !fstat(fd, &status));

	Elf64_Ehdr *elf =
		mmap(NULL, (size_t)status.st_size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);

	REQUIRE(elf != MAP_FAILED);
	if (!strcmp(argv[1], "short")) {
		add_text(elf, beyond, beyond);
	} else if (!strcmp(argv[1], "huge")) {
		add_text(elf, beyond, huge);
		REQUIRE(!ftruncate(fd, (off_t)(beyond + huge)));
	} else if (!strcmp(argv[1], "writable")) {
		find(elf, PT_LOAD)->p_flags |= PF_X;
	} else if (!strcmp(argv[1], "rows")) {
		memset((char *)elf + find(elf, PT_GNU_EH_FRAME)->p_offset + 8, 0x7f, 4);
	} else {
		REQUIRE(!strcmp(argv[1], "table"));
		find(elf, PT_GNU_EH_FRAME)->p_vaddr += huge;
	}
	return 0;
}
