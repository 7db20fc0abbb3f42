/*
 * One contender on one workload. It writes a line of NAME=VALUE fields when it is set up, and
 * then one for each line that it reads, so that the driver can interleave the samples of several.
 */
#include <dlfcn.h>
#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "workload.h"

static void do_nothing(void)
{
}

static const struct workload hooks_workload = { "hooks", do_nothing, do_nothing };

static const struct workload *find_workload(const char *name)
{
	const struct workload *const tables[] = { hit_workloads, release_workloads,
						  replay_workloads, NULL };

	if (strcmp(name, hooks_workload.name) == 0)
		return &hooks_workload;
	for (size_t i = 0; tables[i]; i++)
		for (const struct workload *workload = tables[i]; workload->name; workload++)
			if (strcmp(workload->name, name) == 0)
				return workload;
	errx(EXIT_FAILURE, "unknown workload %s", name);
}

static void *load(const char *path)
{
	void *handle = dlopen(path, RTLD_LAZY | RTLD_GLOBAL);

	if (!handle)
		errx(EXIT_SKIP, "%s", dlerror());
	return handle;
}

static void open_contender(const char *library, const char *module, bool hooks_only)
{
	const struct contender_options options = {
		.registrar = &registrar,
		.max_regions = parameters.max_regions,
		.max_bytes = parameters.max_bytes,
		.threads = parameters.threads > 1,
	};
	/* Only then may the module stand in for a part of the library. */
	if (hooks_only)
		load(module);

	uint64_t start = now();

	load(library);

	uint64_t loading = now() - start;

	subject = dlsym(load(module), "contender");
	if (!subject)
		errx(EXIT_SKIP, "%s", dlerror());
	if (hooks_only && !subject->open_hooks)
		errx(EXIT_SKIP, "its hooks cannot be set up alone");
	run = *subject->loops;

	start = now();
	const char *name = hooks_only ? subject->open_hooks() : subject->open(&options);
	uint64_t init = now() - start;

	printf("name=%s\t", name);
	report("init_us", (double)init / 1000);
	report("load_init_us", (double)(loading + init) / 1000);
}

static void end_line(void)
{
	if (puts("") < 0 || fflush(stdout))
		err(EXIT_FAILURE, "cannot write");
}

int main(int argc, char **argv)
{
	if (argc < 4)
		errx(2, "usage: worker LIBRARY MODULE WORKLOAD [NAME=NUMBER]...");

	const struct workload *workload = find_workload(argv[3]);

	page_size = (size_t)sysconf(_SC_PAGESIZE);
	parameters.length = page_size;
	for (int i = 4; i < argc; i++)
		parse_parameter(argv[i]);
	parameters.length = (parameters.length + page_size - 1) / page_size * page_size;
	if (!parameters.stride)
		parameters.stride = parameters.length + page_size;
	if (parameters.stride < parameters.length || parameters.stride % page_size)
		errx(EXIT_SKIP, "the stride must be whole pages, and hold a buffer");

	pin(parameters.threads > 1); /* a missing second core is found now */
	pin(0);

	double memory = anonymous_bytes();

	open_contender(argv[1], argv[2], workload == &hooks_workload);
	workload->set_up();
	report("idle_kib", (anonymous_bytes() - memory - (double)allocated_bytes) / 1024);
	end_line();
	for (int c; (c = getchar()) != EOF;)
		if (c == '\n') {
			workload->sample();
			end_line();
		}
	/* The peers' destructors complain of the regions that are left, and take long over them. */
	_exit(EXIT_SUCCESS);
}
