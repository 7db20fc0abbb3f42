/* The trace's name, and which process of which job writes it. */
#include "trace/name.h"

#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/launcher.h"
#include "base/text.h"
#include "opal_memhooks.h"

/* What does not fit is left out: a name that was cut short might be another's. */
static void copy_text(char *field, size_t size, const char *text)
{
	snprintf(field, size, "%s", strlen(text) < size ? text : "");
}

void omh_trace_read_origin(struct omh_trace_origin *origin)
{
	const struct omh_launcher launcher = omh_launcher_read();

	*origin = (struct omh_trace_origin){ 0 };
	if (launcher.rank >= 0)
		snprintf(origin->rank, sizeof(origin->rank), "%d", launcher.rank);
	if (launcher.ranks)
		snprintf(origin->ranks, sizeof(origin->ranks), "%u", launcher.ranks);
	copy_text(origin->job, sizeof(origin->job), launcher.job);
	copy_text(origin->launch, sizeof(origin->launch), launcher.launch);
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
