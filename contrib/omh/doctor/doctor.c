/* The doctor's findings, its report, and what its checks share. */
#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "doctor.h"

enum {
	CHILD_TIME_LIMIT_S = 20
};

static json_t *findings;

void doctor_find(const char *check, enum doctor_status status, const char *remedy,
		 const char *format, ...)
{
	static const char *const names[] = { "ok", "note", "warning", "failure" };
	char detail[2048];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(detail, sizeof(detail), format, arguments);
	va_end(arguments);
	if (!findings)
		findings = json_array();
	json_array_append_new(findings,
			      json_pack("{ss ss so so}", "name", check, "status", names[status],
					"detail", tool_string(detail), "remedy",
					remedy ? tool_string(remedy) : json_null()));
}

void doctor_append(struct doctor_text *text, const char *separator, const char *item)
{
	size_t used = strlen(text->bytes);

	snprintf(text->bytes + used, sizeof(text->bytes) - used, "%s%s", used ? separator : "",
		 item);
}

void doctor_silence(void)
{
	int null = open("/dev/null", O_WRONLY);

	if (null < 0)
		return;
	dup2(null, STDOUT_FILENO);
	dup2(null, STDERR_FILENO);
}

bool doctor_ask_child(void (*ask)(struct doctor_text *answer), struct doctor_text *answer)
{
	struct doctor_text *shared = mmap(NULL, sizeof(*shared), PROT_READ | PROT_WRITE,
					  MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	int status = -1;

	*answer = (struct doctor_text){ "" };
	if (shared == MAP_FAILED)
		return false;
	fflush(NULL);
	pid_t child = fork();

	if (child == 0) {
		alarm(CHILD_TIME_LIMIT_S);
		doctor_silence();
		ask(shared);
		_exit(EXIT_SUCCESS);
	}
	while (child > 0 && waitpid(child, &status, 0) < 0 && errno == EINTR)
		continue;
	*answer = *shared;
	munmap(shared, sizeof(*shared));
	return status == 0;
}

const char *doctor_host(void)
{
	static char name[DOCTOR_HOST_SIZE];

	gethostname(name, sizeof(name) - 1);
	return name;
}

static const char *field(const json_t *object, const char *name)
{
	const char *value = json_string_value(json_object_get(object, name));

	return value ? value : "";
}

static void print_report(const json_t *report, bool verbose)
{
	const char *heading = "\nRemedies:\n";
	const json_t *item;
	size_t i;

	json_array_foreach(verbose ? json_object_get(report, "routes") : NULL, i, item)
	{
		printf("%-8s %s%s", field(item, "outcome"), field(item, "name"),
		       *field(item, "detail") ? ": " : "");
		tool_print(stdout, field(item, "detail"));
		putchar('\n');
	}
	if (verbose)
		putchar('\n');
	json_array_foreach(findings, i, item)
	{
		printf("%-8s %-14s ", field(item, "status"), field(item, "name"));
		tool_print(stdout, field(item, "detail"));
		putchar('\n');
	}
	printf("\nVerdict: %s. %s\nHost:    ", field(report, "verdict"), field(report, "summary"));
	tool_print(stdout, field(report, "host"));
	fputs("\nCovers:  ", stdout);
	tool_print(stdout, field(report, "covers"));
	putchar('\n');
	json_array_foreach(findings, i, item)
	{
		if (!*field(item, "remedy"))
			continue;
		printf("%s- %s: ", heading, field(item, "name"));
		tool_print(stdout, field(item, "remedy"));
		putchar('\n');
		heading = "";
	}
}

void doctor_conclude(const char *verdict, const char *summary, const char *covers, json_t *more,
		     const struct doctor_options *options)
{
	json_t *report = json_pack("{ss ss so so so}", "verdict", verdict, "summary", summary,
				   "host", tool_string(doctor_host()), "covers",
				   tool_string(covers), "checks", findings);

	json_object_update_new(report, more);
	if (options->json) {
		tool_print_json(report);
	} else {
		print_report(report, options->verbose);
		json_decref(report);
	}
}
