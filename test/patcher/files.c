/*
 * Surveys the ELF files that are named on standard input, without running or patching them, and
 * prints what it makes of each that has a memory system call or a doubt. Fails if the quick look
 * ever dismisses a call that decoding its whole function confirms.
 */
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>

#include "components/memory/patcher/deadline.h"
#include "components/memory/patcher/names.h"
#include "components/memory/patcher/scan.h"
#include "harness.h"

#define MOST_SEGMENTS 64
#define LARGEST_OBJECT ((size_t)16 << 30)

static size_t objects, patched, blind, code_bytes, calls;
static double seconds, longest;

static double thread_time(void)
{
	struct timespec now;

	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
	return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

static void compare_looks(const struct omh_object *object, struct omh_span code)
{
	struct omh_site site;

	code_bytes += omh_span_length(code);
	for (struct omh_span rest = code; (site.call = omh_code_find_call(rest));
	     rest.start = site.call + 1) {
		const struct omh_span function = omh_object_function(object, site.call);

		if (!function.start || omh_code_examine(code, function, &site) != 1)
			continue;
		calls++;
		if (!omh_code_may_be_call(code, site.call))
			printf("%s: missed at %#lx\n", object->name,
			       (uintptr_t)site.call - object->base);
		REQUIRE(omh_code_may_be_call(code, site.call));
	}
}

static void survey(const struct omh_object *object)
{
	static struct omh_scan scan;
	const double start = thread_time();
	const char *fault =
		omh_scan_can_read(object) ? omh_name_forbids_survey(object) : "is cut short";
	struct omh_span text;

	scan.count = 0, scan.doubt = NULL;
	omh_deadline_reset();
	if (!fault)
		fault = omh_scan(object, &scan);

	const double taken = thread_time() - start;

	objects++;
	blind += !!fault;
	patched += !fault && scan.count;
	longest = taken > longest ? taken : longest;
	if (fault)
		printf("blind   %s %s (%#lx)\n", object->name, fault,
		       scan.doubt ? (uintptr_t)scan.doubt - object->base : 0);
	else if (scan.count)
		printf("patched %s, in %zu places\n", object->name, scan.count);
	seconds += fault ? 0 : taken;
	for (size_t i = 0; !fault && (text = omh_object_text(object, i)).start; i++)
		compare_looks(object, omh_object_code(object, text));
}

static void map_and_survey(const char *path, int fd)
{
	Elf64_Phdr segments[MOST_SEGMENTS];
	Elf64_Ehdr elf;
	char *room;

	if (pread(fd, &elf, sizeof(elf), 0) != sizeof(elf) || memcmp(&elf, ELFMAG "\2", 5) != 0 ||
	    elf.e_machine != EM_X86_64 || (elf.e_type != ET_DYN && elf.e_type != ET_EXEC) ||
	    elf.e_phnum > MOST_SEGMENTS ||
	    pread(fd, segments, elf.e_phnum * sizeof(*segments), (off_t)elf.e_phoff) !=
		    (ssize_t)(elf.e_phnum * sizeof(*segments)))
		return;
	room = mmap(NULL, LARGEST_OBJECT, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE,
		    -1, 0);
	REQUIRE(room != MAP_FAILED);
	for (const Elf64_Phdr *load = segments; load < segments + elf.e_phnum; load++) {
		const size_t slack = load->p_vaddr % PAGE;

		if (load->p_type != PT_LOAD || !load->p_filesz)
			continue;
		if (load->p_vaddr > LARGEST_OBJECT ||
		    load->p_filesz > LARGEST_OBJECT - load->p_vaddr ||
		    mmap(room + load->p_vaddr - slack, load->p_filesz + slack, PROT_READ,
			 MAP_PRIVATE | MAP_FIXED, fd,
			 (off_t)(load->p_offset - slack)) == MAP_FAILED)
			goto unmap;
	}
	survey(&(struct omh_object){ path, (uintptr_t)room, segments, elf.e_phnum });
unmap:
	munmap(room, LARGEST_OBJECT);
}

int main(void)
{
	char path[4096];

	while (fgets(path, sizeof(path), stdin)) {
		path[strcspn(path, "\n")] = '\0';

		const int fd = open(path, O_RDONLY);

		if (fd < 0)
			continue;
		map_and_survey(path, fd);
		close(fd);
	}
	printf("%zu objects: %zu patched, %zu blind. The rest have %zu MB of code with %zu system calls, and took %.0f ms. The slowest took %.0f ms.\n",
	       objects, patched, blind, code_bytes >> 20, calls, seconds * 1e3, longest * 1e3);
	return !objects;
}
