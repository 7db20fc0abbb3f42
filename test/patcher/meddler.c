/*
 * A module for steps.c that does to patched code what profilers, memory trimmers and plug-in hosts
 * do. Each function acts on the object whose name holds $MEDDLE_WITH, by default libc.
 */
#include <dlfcn.h>
#include <fcntl.h>
#include <link.h>
#include <linux/perf_event.h>
#include <string.h>

#include "harness.h"
#include "raw.h"

#define TEXT (PROT_READ | PROT_EXEC)
#define SKIP 77

struct text {
	const char *path;
	char *start;
	size_t length;
	off_t offset;
};

static int match(struct dl_phdr_info *object, size_t size, void *text)
{
	const char *name = getenv("MEDDLE_WITH");

	(void)size;
	for (int i = 0;
	     strstr(object->dlpi_name, name ? name : "/libc.so") && i < object->dlpi_phnum; i++) {
		const ElfW(Phdr) *segment = &object->dlpi_phdr[i];
		const size_t slack = segment->p_vaddr % PAGE;

		if (segment->p_type != PT_LOAD || !(segment->p_flags & PF_X))
			continue;
		*(struct text *)text = (struct text){
			object->dlpi_name, (char *)object->dlpi_addr + segment->p_vaddr - slack,
			segment->p_filesz + slack, (off_t)(segment->p_offset - slack)
		};
		return 1;
	}
	return 0;
}

static struct text find_text(void)
{
	struct text text;

	REQUIRE(dl_iterate_phdr(match, &text));
	return text;
}

static size_t count_pages(void)
{
	FILE *file = fopen("/proc/self/statm", "r");
	char line[100];

	REQUIRE(file && fgets(line, sizeof(line), file) && !fclose(file));
	return strtoul(line, NULL, 10);
}

void discard(void)
{
	const struct text text = find_text();

	REQUIRE(!madvise(text.start, text.length, MADV_DONTNEED));
}

/* More often than there is room for patches. */
void map_again(void)
{
	const struct text text = find_text();
	const int fd = open(text.path, O_RDONLY);
	const size_t before = count_pages();

	for (int i = 0; i < 200; i++)
		REQUIRE(mmap(text.start, text.length, TEXT, MAP_PRIVATE | MAP_FIXED, fd,
			     text.offset) == text.start);
	REQUIRE(!close(fd) && count_pages() < before + 50);
}

/* As tools do that put code in huge pages. The copy has the patches. */
void move_to_copy(void)
{
	const struct text text = find_text();
	char *copy = memcpy(map(text.length), text.start, text.length);

	__builtin___clear_cache(copy, copy + text.length);
	REQUIRE(!mprotect(copy, text.length, TEXT));
	REQUIRE(mremap(copy, text.length, text.length, MREMAP_MAYMOVE | MREMAP_FIXED, text.start) ==
		text.start);
}

void blank(void)
{
	const struct text text = find_text();

	REQUIRE(mmap(text.start, text.length, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED,
		     -1, 0) == text.start);
}

void unmap_text(void)
{
	const struct text text = find_text();

	REQUIRE(!munmap(text.start, text.length));
}

/* $MEDDLE_WITH is a path here. Each load is at another address, since the last one's is taken. */
void load_and_unload(void)
{
	const size_t before = count_pages(), rounds = 3000;

	for (size_t i = 0; i < rounds; i++) {
		void *library = dlopen(getenv("MEDDLE_WITH"), RTLD_NOW);
		char *start;

		REQUIRE(library);
		start = find_text().start;
		REQUIRE(!dlclose(library));
		REQUIRE(mmap(start, PAGE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) == start);
	}
	REQUIRE(count_pages() < before + rounds + 100);
}

static const char *const probed[] = { "brk",	"madvise", "mmap",   "mprotect",
				      "mremap", "munmap",  "syscall" };
static int probes[COUNT(probed)];

/* On this process alone, and on each function's first instruction, as perf and bpftrace put them.
 */
void add_uprobes(void)
{
	FILE *file = fopen("/sys/bus/event_source/devices/uprobe/type", "r");
	const struct text text = find_text();
	char type[16];

	for (size_t i = 0; i < COUNT(probed); i++) {
		struct perf_event_attr attr = { .size = sizeof(attr),
						.config1 = (uintptr_t)text.path };

		attr.config2 = (uint64_t)((char *)dlsym(RTLD_DEFAULT, probed[i]) - text.start +
					  text.offset);
		if (!file || (!i && !fgets(type, sizeof(type), file)))
			_exit(SKIP);
		attr.type = (uint32_t)strtoul(type, NULL, 10);
		if ((probes[i] = (int)syscall(SYS_perf_event_open, &attr, 0, -1, -1, 0)) < 0)
			_exit(SKIP);
	}
	fclose(file);
}

/* The probe on munmap must have fired: it shows that the two coexist. */
void remove_uprobes(void)
{
	for (size_t i = 0; i < COUNT(probed); i++) {
		uint64_t count;

		REQUIRE(read(probes[i], &count, sizeof(count)) == sizeof(count) &&
			!close(probes[i]));
		REQUIRE(count || strcmp(probed[i], "munmap") != 0);
	}
}

/* What the kernel does for a uprobe on x86-64, for where there are none. */
static void set_first_byte(bool probing)
{
	const struct text text = find_text();
	char *entry = dlsym(RTLD_DEFAULT, "munmap"), byte = (char)0xcc;
	const int fd = open(text.path, O_RDONLY);

	REQUIRE(probing || pread(fd, &byte, 1, entry - text.start + text.offset) == 1);
	REQUIRE(!close(fd) && !raw(SYS_mprotect, text.start, text.length, TEXT | PROT_WRITE));
	*entry = byte;
	REQUIRE(!raw(SYS_mprotect, text.start, text.length, TEXT));
}

void add_breakpoint(void)
{
	set_first_byte(true);
}

void remove_breakpoint(void)
{
	set_first_byte(false);
}
