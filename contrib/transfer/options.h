/* The command line of omh-transfer. */
#ifndef TRANSFER_OPTIONS_H
#define TRANSFER_OPTIONS_H

#include <stdbool.h>
#include <stdint.h>

struct options {
	const char *transport; /* NULL: uring, or null where that cannot open */
	const char *provider, *device;
	uint64_t messages, rounds, min_size, max_size, seed, timeout;
	bool reuse;
	char **files; /* ends with NULL */
};

/* 0, or -EINVAL with omh_last_error(). Exits after --help or --version. */
int options_parse(int argc, char **argv, struct options *options);

#endif
