/* The trace's name, and what launchers and schedulers tell a process about its job. */
#include "trace/name.h"

#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/text.h"
#include "opal_memhooks.h"

#define READ(field, is_number, ...)                                                                \
	read_first(field, sizeof(field), is_number, (const char *const[]){ __VA_ARGS__, NULL })

static void read_first(char *field, size_t size, bool is_number, const char *const *variables)
{
	for (*field = '\0'; *variables && !*field; variables++) {
		const char *value = getenv(*variables);

		if (value && strlen(value) < size &&
		    !(is_number && value[strspn(value, "0123456789")]))
			memcpy(field, value, strlen(value) + 1);
	}
}

void omh_trace_read_origin(struct omh_trace_origin *origin)
{
	READ(origin->rank, true, "OMPI_COMM_WORLD_RANK", "PMIX_RANK", "PMI_RANK", "PALS_RANKID",
	     "SLURM_PROCID");
	READ(origin->ranks, true, "OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "SLURM_STEP_NUM_TASKS");
	READ(origin->job, false, "SLURM_JOB_ID", "PBS_JOBID", "LSB_JOBID", "JOB_ID");
	READ(origin->launch, false, "PMIX_NAMESPACE", "PALS_APID");
	memset(origin->host, 0, sizeof(origin->host));
	gethostname(origin->host, sizeof(origin->host) - 1);
}

const char *omh_trace_pattern(const char *setting)
{
	const struct omh_text text = omh_text_trim(setting, strlen(setting));
	bool on;

	if (!omh_parse_flag(setting, &on))
		return on ? OMH_TRACE_DEFAULT : NULL;
	return !text.length || omh_text_is(text, "none") ? NULL : setting;
}

int omh_trace_check_pattern(const char *pattern, bool *has_pid)
{
	if (strlen(pattern) >= PATH_MAX)
		return omh_set_error(-ENAMETOOLONG, "the trace's name is too long");
	*has_pid = false;
	for (const char *c = strchr(pattern, '%'); c; c = strchr(c + 2, '%')) {
		if (!c[1] || !strchr("%hjnpr", c[1]))
			return omh_set_error(
				-EINVAL,
				"the trace's name (OMH_TRACE), %s, has an unknown placeholder: use %%r (rank), %%p (pid), %%n (program), %%h (host), %%j (job) or %%%%",
				pattern);
		*has_pid |= c[1] == 'p';
	}
	return 0;
}

static void fill_in(struct omh_output *name, const char *pattern,
		    const struct omh_trace_origin *origin, const char *program)
{
	const char *job = *origin->job ? origin->job : origin->launch;
	/* A missing folder is more often a slip, unless the name is a folder's or a placeholder's.
	 */
	bool make_folders = pattern[strlen(pattern) - 1] == '/';

	for (const char *c = pattern; *c; c++) {
		if (*c == '/' && make_folders && name->used)
			mkdir(name->text, 0777); /* open will tell of a failure */
		if (*c != '%' || *++c == '%') {
			omh_put_char(name, *c);
			continue;
		}
		make_folders = true;
		if (*c == 'p')
			omh_put_number(name, "", (uint64_t)getpid(), 10);
		else if (*c == 'r')
			omh_put(name, *origin->rank ? origin->rank : "0");
		else if (*c == 'j')
			omh_put_name(name, "", *job ? job : "0");
		else
			omh_put_name(name, "", *c == 'h' ? origin->host : program);
	}
}

void omh_trace_make_name(struct omh_output *name, const char *pattern,
			 const struct omh_trace_origin *origin, const char *program)
{
	struct stat status;

	fill_in(name, pattern, origin, program);
	if (stat(name->text, &status) || !S_ISDIR(status.st_mode))
		return;
	if (name->text[name->used - 1] != '/')
		omh_put_char(name, '/');
	fill_in(name, OMH_TRACE_DEFAULT, origin, program);
}
