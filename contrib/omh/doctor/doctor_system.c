/* What the kernel allows this process. */
#include <linux/capability.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "checks.h"
#include "opal_memhooks.h"

enum {
	MEMBARRIER_PRIVATE_EXPEDITED = 1 << 3
}; /* older headers lack it */

/* Inside a user namespace the capability is only nominal. */
static bool may_lock_anything(void)
{
	struct __user_cap_header_struct header = { _LINUX_CAPABILITY_VERSION_3, 0 };
	struct __user_cap_data_struct rights[2] = { 0 };
	FILE *users = fopen("/proc/self/uid_map", "re");
	char line[128] = "";
	bool outermost =
		!users || (fgets(line, sizeof(line), users) && strstr(line, " 4294967295"));

	if (users)
		fclose(users);
	return outermost && !syscall(SYS_capget, &header, rights) &&
	       rights[0].effective >> CAP_IPC_LOCK & 1;
}

void doctor_check_locked_memory(void)
{
	static const char check[] = "locked memory";
	rlim_t memory = (rlim_t)sysconf(_SC_PHYS_PAGES) * (rlim_t)sysconf(_SC_PAGESIZE);
	struct rlimit limit = { 0 };

	getrlimit(RLIMIT_MEMLOCK, &limit);
	bool small = limit.rlim_cur < 1 << 20;
	uintmax_t amount = limit.rlim_cur >> (small ? 10 : 20);
	const char *unit = small ? "KiB" : "MiB";

	if (limit.rlim_cur == RLIM_INFINITY)
		doctor_find(check, DOCTOR_OK, NULL, "there is no limit");
	else if (limit.rlim_cur >= memory / 2)
		doctor_find(check, DOCTOR_OK, NULL, "the limit is %ju %s", amount, unit);
	else if (may_lock_anything())
		doctor_find(
			check, DOCTOR_NOTE, NULL,
			"the limit of %ju %s binds only processes that lack this one's CAP_IPC_LOCK",
			amount, unit);
	else
		doctor_find(
			check, DOCTOR_WARNING,
			limit.rlim_max >= memory / 2
				? "Run ulimit -l \"$(ulimit -H -l)\" before the job."
				: "Set memlock to unlimited in /etc/security/limits.conf, and LimitMEMLOCK=infinity for the batch system's daemon.",
			"the limit is %ju %s: a larger buffer cannot be registered, and caches will evict",
			amount, unit);
}

static void ask_about_uffd(struct doctor_text *answer)
{
	struct omh_component_info info = { .size = sizeof(info) };

	setenv("OMH_MEMORY", "uffd", 1);
	if (!omh_init())
		for (size_t i = 0; !omh_component_read(i, &info); i++)
			if (!strcmp(info.name, "uffd")) {
				doctor_append(answer, "", info.active ? "" : info.reason);
				return;
			}
	doctor_append(answer, "", "this build has no uffd component");
}

void doctor_check_kernel(void)
{
	long barriers = syscall(SYS_membarrier, 0, 0, 0);
	struct utsname system = { 0 };
	struct doctor_text why;

	uname(&system);
	if (strverscmp(system.release, "5.12") >= 0)
		doctor_find("kernel", DOCTOR_OK, NULL, "Linux %s keeps a parent's pins across fork",
			    system.release);
	else
		doctor_find("kernel", DOCTOR_NOTE, NULL,
			    "Linux %s is older than 5.12, so each fork empties the caches",
			    system.release);
	if (barriers > 0 && barriers & MEMBARRIER_PRIVATE_EXPEDITED)
		doctor_find("membarrier", DOCTOR_OK, NULL, "available");
	else
		doctor_find("membarrier", DOCTOR_WARNING,
			    "Allow membarrier in the container's seccomp profile.",
			    "denied or absent, so hits are slower");
	if (doctor_ask_child(ask_about_uffd, &why) && !*why.bytes)
		doctor_find(
			"userfaultfd", DOCTOR_OK, NULL,
			"available, so programs that bypass libc (Go, Java, CUDA) are cached too");
	else
		doctor_find(
			"userfaultfd", DOCTOR_NOTE, NULL,
			"programs that bypass libc (Go, Java, CUDA) will register each use of a buffer: %s",
			*why.bytes ? why.bytes : "the check did not finish");
}
