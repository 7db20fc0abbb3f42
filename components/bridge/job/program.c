#include "program.h"

#include <elf.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/xattr.h>

#include "status.h"

#define INTERPRETERS_MAX 4 /* as in the kernel */

const char program_is_32_bit[] = "it is a 32-bit program (build it for 64 bits)";

int program_check(const char *path)
{
	struct stat status;

	if (!job_status(AT_FDCWD, path, &status) || access(path, X_OK))
		return errno;
	return S_ISREG(status.st_mode) ? 0 : EACCES;
}

int program_find(const char *name, char path[static PATH_MAX])
{
	const char *folders = getenv("PATH");
	int result = ENOENT;

	snprintf(path, PATH_MAX, "%s", name);
	if (!*name || strchr(name, '/'))
		return program_check(name);
	folders = folders ? folders : "/bin:/usr/bin";
	for (int length; folders; folders = folders[length] ? folders + length + 1 : NULL) {
		int error;

		length = (int)strcspn(folders, ":");
		snprintf(path, PATH_MAX, "%.*s%s%s", length, folders, length ? "/" : "", name);
		if (!(error = program_check(path)))
			return 0;
		result = error == EACCES ? error : result;
	}
	return result;
}

static bool has_soname(int fd, const Elf64_Phdr *dynamic)
{
	Elf64_Dyn entry;

	for (uint64_t at = 0; at < dynamic->p_filesz; at += sizeof(entry)) {
		if (pread(fd, &entry, sizeof(entry), (off_t)(dynamic->p_offset + at)) !=
		    sizeof(entry))
			break;
		if (entry.d_tag == DT_SONAME)
			return true;
	}
	return false;
}

/* A static program names no loader. Neither does the loader itself, but it has a soname. */
static bool is_static(int fd, const Elf64_Ehdr *file)
{
	Elf64_Phdr segment;

	for (size_t i = 0; i < file->e_phnum; i++)
		if (pread(fd, &segment, sizeof(segment),
			  (off_t)(file->e_phoff + i * sizeof(segment))) != sizeof(segment) ||
		    segment.p_type == PT_INTERP ||
		    (segment.p_type == PT_DYNAMIC && has_soname(fd, &segment)))
			return false;
	return true;
}

static bool gains_privileges(const char *path)
{
	struct stat status;

	return job_status(AT_FDCWD, path, &status) &&
	       ((status.st_mode & S_ISUID && status.st_uid != getuid()) ||
		(status.st_mode & S_ISGID && status.st_mode & S_IXGRP &&
		 status.st_gid != getgid()) ||
		(getuid() && getxattr(path, "security.capability", NULL, 0) > 0));
}

const char *program_obstacle(char path[static PATH_MAX])
{
	for (int depth = 0; depth <= INTERPRETERS_MAX; depth++) {
		const int fd = open(path, O_RDONLY | O_CLOEXEC);
		union {
			Elf64_Ehdr file;
			char text[256];
		} head = { .text = "" };
		const bool is_elf = fd >= 0 && read(fd, head.text, sizeof(head.text) - 1) > 0 &&
				    !memcmp(head.text, ELFMAG, SELFMAG);
		const char *why = NULL, *name = head.text + 2;

		if (is_elf && head.file.e_ident[EI_CLASS] != ELFCLASS64)
			why = program_is_32_bit;
		else if (is_elf && is_static(fd, &head.file))
			why = "it is statically linked (link it again without -static)";
		if (fd >= 0)
			close(fd);
		if (strncmp(head.text, "#!", 2) != 0)
			return !why && gains_privileges(path)
				       ? "it gains privileges, so the loader ignores preloads (run a plain copy)"
				       : why;
		name += strspn(name, " \t");
		snprintf(path, PATH_MAX, "%.*s", (int)strcspn(name, " \t\n"), name);
	}
	return NULL;
}
