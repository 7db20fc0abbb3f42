/* What Linux lets this process use and pin. Not from a hook. */
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/os.h"

#define CAPABILITY_VERSION_3 0x20080522
#define CAPABILITY_IPC_LOCK 14

static void read_text(const char *path, char *text, size_t size)
{
	const int fd = open(path, O_RDONLY | O_CLOEXEC);
	const ssize_t length = fd < 0 ? 0 : read(fd, text, size - 1);

	text[length > 0 ? length : 0] = '\0';
	if (fd >= 0)
		close(fd);
}

/* The least that this file says in the group and above it. A container may see only the top. */
static size_t least_above(const char *root, const char *folder, const char *group, const char *file,
			  size_t least)
{
	for (size_t length = strlen(group);; length--) {
		char path[PATH_MAX], text[32];

		if (!group[length] || group[length] == '/') {
			snprintf(path, sizeof(path), "%s/sys/fs/cgroup/%s%.*s/%s", root, folder,
				 (int)length, group, file);
			read_text(path, text, sizeof(text));
			if (*text >= '0' && *text <= '9' && strtoull(text, NULL, 10) < least)
				least = strtoull(text, NULL, 10);
		}
		if (!length)
			return least;
	}
}

static bool has_memory(const char *controllers)
{
	for (const char *name = controllers; *name; name += *name == ',') {
		const size_t length = strcspn(name, ",");

		if (length == strlen("memory") && !strncmp(name, "memory", length))
			return true;
		name += length;
	}
	return false;
}

size_t omh_os_group_limit(const char *root)
{
	char path[PATH_MAX], text[4096], *rest;
	size_t least = SIZE_MAX;

	snprintf(path, sizeof(path), "%s/proc/self/cgroup", root);
	read_text(path, text, sizeof(text));
	/* Each line is "number:controllers:group", and version 2's has no controllers. */
	for (char *group = strtok_r(text, "\n", &rest); group;
	     group = strtok_r(NULL, "\n", &rest)) {
		strsep(&group, ":");
		const char *controllers = strsep(&group, ":");

		if (group && !*controllers) {
			least = least_above(root, "", group, "memory.max", least);
			least = least_above(root, "", group, "memory.high", least);
		} else if (group && has_memory(controllers)) {
			/* Controllers that share a mount may have no link under their own names. */
			least = least_above(root, "memory", group, "memory.limit_in_bytes", least);
			least = least_above(root, controllers, group, "memory.limit_in_bytes",
					    least);
		}
	}
	return least;
}

/* In any other user namespace a capability does not lift the limit. */
static bool is_in_first_namespace(void)
{
	char map[64];

	read_text("/proc/self/uid_map", map, sizeof(map));
	return !*map || strstr(map, " 4294967295");
}

size_t omh_os_pin_limit(void)
{
	uint32_t header[2] = { CAPABILITY_VERSION_3, 0 }, sets[6] = { 0 };
	struct rlimit limit;

	/* The first word is the low half of the effective set. */
	omh_syscall(SYS_capget, (uintptr_t)header, (uintptr_t)sets, 0, 0, 0, 0);
	if ((sets[0] >> CAPABILITY_IPC_LOCK & 1 && is_in_first_namespace()) ||
	    getrlimit(RLIMIT_MEMLOCK, &limit) || limit.rlim_cur == RLIM_INFINITY)
		return SIZE_MAX;
	return limit.rlim_cur;
}
