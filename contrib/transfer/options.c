/* Reads omh-transfer's command line, on each rank. */
#include <ctype.h>
#include <errno.h>
#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"

#include "config.h"
#include "opal_memhooks.h"
#include "options.h"

static const char usage[] =
	"Usage: mpirun -np 2 omh-transfer [OPTION...] [FILE...]\n"
	"\n"
	"Sends files or generated messages between two ranks, out of registered buffers that are\n"
	"freed, resized and reused, and checks every byte. Compares no cache, this cache, and a\n"
	"cache that is deaf to releases.\n"
	"\n"
	"  --transport NAME  uring, null, ofi or verbs (uring; null where io_uring is denied)\n"
	"  --provider NAME   libfabric's provider; implies ofi (tcp)\n"
	"  --device NAME     the RDMA device; implies verbs (the first with an active port)\n"
	"  --messages COUNT  generated messages in a round (10000; 1000 with --reuse)\n"
	"  --rounds COUNT    rounds of each mode, interleaved (5; 201 with --reuse)\n"
	"  --min-size SIZE   the smallest message, such as 4096, 4k or '4 KiB' (4 KiB)\n"
	"  --max-size SIZE   the largest, up to 1 GiB (4 MiB)\n"
	"  --seed NUMBER     chooses sizes and releases (1)\n"
	"  --timeout SECONDS fail when nothing moves for this long (60)\n"
	"  --reuse           free nothing; compare the cache with buffers registered once by hand\n"
	"  --help, --version\n"
	"\n"
	"Exit status: 0; 1 on a failure or a corrupt message outside the deaf mode; 2 on bad usage.\n";

static const char *skip_spaces(const char *text)
{
	while (isspace((unsigned char)*text))
		text++;
	return text;
}

static int parse_size(const char *name, const char *text, uint64_t *size)
{
	size_t value;

	if (omh_parse_size(text, &value) || value < 1 || value > 1 << 30)
		return omh_set_error(-EINVAL,
				     "--%s takes a size from 1 byte to 1 GiB, such as "
				     "4096, 64k or '1.5 MiB', not '%s'",
				     name, text);
	*size = value;
	return 0;
}

static int parse_count(const char *name, const char *text, uint64_t least, uint64_t most,
		       uint64_t *count)
{
	char *end;

	*count = strtoull(text, &end, 10);
	if (!isdigit((unsigned char)*skip_spaces(text)) || *skip_spaces(end) || *count < least ||
	    *count > most)
		return omh_set_error(-EINVAL, "--%s takes a whole number from %ju to %ju, not '%s'",
				     name, (uintmax_t)least, (uintmax_t)most, text);
	return 0;
}

static int choose_transport(struct options *options, const char *name)
{
	if (options->transport && strcmp(options->transport, name) != 0)
		return omh_set_error(-EINVAL, "the options ask for two transports, %s and %s",
				     options->transport, name);
	options->transport = name;
	return 0;
}

static int parse_option(int letter, const char *name, struct options *options)
{
	switch (letter) {
	case 't':
		return choose_transport(options, optarg);
	case 'p':
		options->provider = optarg;
		return choose_transport(options, "ofi");
	case 'd':
		options->device = optarg;
		return choose_transport(options, "verbs");
	case 'n':
		return parse_count(name, optarg, 1, 1000000000, &options->messages);
	case 'r':
		return parse_count(name, optarg, 1, 100000, &options->rounds);
	case 'm':
		return parse_size(name, optarg, &options->min_size);
	case 'M':
		return parse_size(name, optarg, &options->max_size);
	case 's':
		return parse_count(name, optarg, 0, UINT32_MAX, &options->seed);
	case 'T':
		return parse_count(name, optarg, 1, 86400, &options->timeout);
	case 'R':
		options->reuse = true;
		return 0;
	default:
		fputs(letter == 'h' ? usage : "omh-transfer " PACKAGE_VERSION "\n", stdout);
		exit(EXIT_SUCCESS);
	}
}

static int apply_defaults(struct options *options)
{
	if (*options->files && (options->reuse || options->messages))
		return omh_set_error(-EINVAL, "--reuse and --messages are for generated messages, "
					      "not for files");
	if (!options->messages)
		options->messages = options->reuse ? 1000 : 10000;
	if (!options->rounds)
		options->rounds = options->reuse ? 201 : 5;
	/* A default gives way to the bound that was typed. */
	if (!options->max_size)
		options->max_size = options->min_size > 4 << 20 ? options->min_size : 4 << 20;
	if (!options->min_size)
		options->min_size = options->max_size < 4096 ? options->max_size : 4096;
	if (options->min_size > options->max_size)
		return omh_set_error(-EINVAL, "--min-size is larger than --max-size");
	return 0;
}

int options_parse(int argc, char **argv, struct options *options)
{
	static const struct option known[] = {
		{ "transport", required_argument, NULL, 't' },
		{ "provider", required_argument, NULL, 'p' },
		{ "device", required_argument, NULL, 'd' },
		{ "messages", required_argument, NULL, 'n' },
		{ "rounds", required_argument, NULL, 'r' },
		{ "min-size", required_argument, NULL, 'm' },
		{ "max-size", required_argument, NULL, 'M' },
		{ "seed", required_argument, NULL, 's' },
		{ "timeout", required_argument, NULL, 'T' },
		{ "reuse", no_argument, NULL, 'R' },
		{ "help", no_argument, NULL, 'h' },
		{ "version", no_argument, NULL, 'V' },
		{ 0 },
	};
	int letter, index = 0;

	*options = (struct options){ .provider = "tcp", .seed = 1, .timeout = 60 };
	while ((letter = getopt_long(argc, argv, ":h", known, &index)) != -1) {
		const char *word = argv[optind - 1];

		if (letter == ':')
			return omh_set_error(-EINVAL, "%s needs a value", word);
		if (letter == '?' && optopt && strncmp(word, "--", 2) != 0)
			return omh_set_error(-EINVAL, "unknown option -%c", optopt);
		if (letter == '?')
			return omh_set_error(-EINVAL, "unknown option %s", word);
		if (parse_option(letter, known[index].name, options))
			return -EINVAL;
	}
	options->files = argv + optind;
	return apply_defaults(options);
}
