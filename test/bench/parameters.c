/* What the worker was asked to run, and on what. */
#include <err.h>
#include <stdlib.h>
#include <string.h>

#include "workload.h"

struct parameters parameters = {
	.regions = 1,
	.threads = 1,
	.max_regions = SIZE_MAX,
	.max_bytes = SIZE_MAX,
	.microseconds = 10000,
};
const struct contender *subject;
struct contender_loops run;
size_t page_size;

void parse_parameter(const char *argument)
{
	static const struct {
		const char *prefix;
		size_t *value;
	} numbers[] = {
		{ "regions=", &parameters.regions },
		{ "length=", &parameters.length },
		{ "stride=", &parameters.stride },
		{ "threads=", &parameters.threads },
		{ "max_regions=", &parameters.max_regions },
		{ "max_bytes=", &parameters.max_bytes },
		{ "microseconds=", &parameters.microseconds },
	};

	if (strncmp(argument, "trace=", strlen("trace=")) == 0) {
		parameters.trace = argument + strlen("trace=");
		return;
	}
	for (size_t i = 0; i < sizeof(numbers) / sizeof(*numbers); i++) {
		size_t length = strlen(numbers[i].prefix);
		char *end;

		if (strncmp(argument, numbers[i].prefix, length) != 0)
			continue;
		*numbers[i].value = strtoull(argument + length, &end, 10);
		if (*end || !*numbers[i].value)
			errx(EXIT_FAILURE, "%s needs a positive number", argument);
		return;
	}
	errx(EXIT_FAILURE, "unknown parameter %s", argument);
}
