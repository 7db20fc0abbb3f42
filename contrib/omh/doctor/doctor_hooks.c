/* Whether releases are seen here, and if not, which change of settings has been seen to mend it. */
#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "checks.h"
#include "contrib/omh/launch.h"
#include "opal_memhooks.h"

/* Whether this omh would cache with these changes to the environment, each "NAME=value" or "NAME"
 * to unset it, and then NULL. In a new process, since a preload takes effect only there. */
static bool doctor_would_cache(char *const *changes)
{
	json_t *info = NULL;
	int ends[2];
	bool caching;
	pid_t child;

	if (pipe(ends))
		return false;
	fflush(NULL);
	if ((child = fork()) == 0) {
		for (; *changes; changes++)
			strchr(*changes, '=') ? putenv(*changes) : unsetenv(*changes);
		doctor_silence();
		dup2(ends[1], STDOUT_FILENO);
		execl("/proc/self/exe", "omh", "info", "--json", (char *)NULL);
		_exit(EXIT_FAILURE);
	}
	close(ends[1]);
	info = json_loadfd(ends[0], 0, NULL);
	close(ends[0]);
	while (child > 0 && waitpid(child, NULL, 0) < 0 && errno == EINTR)
		continue;
	caching = json_is_true(json_object_get(info, "caching"));
	json_decref(info);
	return caching;
}

/* The smallest change first. NULL if none works. */
static const char *find_remedy(char *text, size_t size)
{
	const char *preloaded = getenv("LD_PRELOAD");
	char *preload;

	if (doctor_would_cache((char *[]){ "OMH_MEMORY", NULL }))
		return "Unset OMH_MEMORY.";
	if (doctor_would_cache((char *[]){ "OMH_STRICT", NULL }))
		return "Unset OMH_STRICT. The kernel is then needed only in programs that bypass libc.";
	if (doctor_would_cache((char *[]){ "OMH_MEMORY", "OMH_STRICT", NULL }))
		return "Unset OMH_MEMORY and OMH_STRICT.";
	preload = text + snprintf(text, size, "Unset OMH_MEMORY, and set ");
	snprintf(preload, size - (size_t)(preload - text),
		 "LD_PRELOAD=%s%s%s/libopal_memhooks_ptmalloc.so:%s/libopal_memhooks_interpose.so",
		 preloaded ? preloaded : "", preloaded ? ":" : "", launch_folder(),
		 launch_folder());
	return doctor_would_cache((char *[]){ "OMH_MEMORY", preload, NULL }) ? text : NULL;
}

bool doctor_check_hooks(const struct omh_totals *totals)
{
	struct omh_component_info info = { .size = sizeof(info) };
	struct doctor_text active = { "" }, reasons = { "" };
	const bool caching = omh_support() & OMH_SUPPORT_RELEASE;
	char remedy[3 * PATH_MAX];

	for (size_t i = 0; !omh_component_read(i, &info); i++) {
		if (info.active)
			doctor_append(&active, ", ", info.name);
		doctor_append(&reasons, "; ", info.name);
		doctor_append(&reasons, ": ", info.reason);
	}
	if (caching)
		doctor_find("hooks", DOCTOR_OK, NULL, "releases are seen by %s", active.bytes);
	else
		doctor_find("hooks", DOCTOR_FAILURE, find_remedy(remedy, sizeof(remedy)),
			    "releases are not seen (%s)", reasons.bytes);
	doctor_find("level", totals->level == OMH_LEVEL_CLEAR ? DOCTOR_OK : DOCTOR_NOTE, NULL,
		    "%s: %s", totals->level_name, totals->level_cause);
	return caching;
}

void doctor_blame_budget(void)
{
	const bool is_set =
		getenv("OMH_MAX_BYTES") && doctor_would_cache((char *[]){ "OMH_MAX_BYTES", NULL });

	doctor_find("budget", DOCTOR_FAILURE,
		    is_set ? "Unset OMH_MAX_BYTES, or raise it."
			   : "Raise ulimit -l, which the default of OMH_MAX_BYTES follows.",
		    "OMH_MAX_BYTES is too small to cache any buffer (omh info shows it)");
}
