/* omh summary: reads the records in a site's folder, and says how its jobs fared. */
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <getopt.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "contrib/omh/tool.h"
#include "print.h"
#include "tally.h"

#define DEPTH_MAX 16
/* Progress is shown after this many files or seconds, whichever comes first. */
#define PROGRESS_FILES 20000
#define PROGRESS_SECONDS 2

static const char usage[] =
	"Usage: omh summary [--json] FOLDER...\n\n"
	"Reads the records that jobs left in FOLDER, as OMH_RECORD asked. It says what share was\n"
	"protected, why the rest were not, and which jobs would gain from --keep-memory.\n\n"
	"  --json  print one JSON object\n";

static char path[PATH_MAX + NAME_MAX + 2]; /* of the file in hand, for messages */
static bool progress_is_on_screen;

static void clear_progress(void)
{
	if (progress_is_on_screen)
		fputs("\r\033[K", stderr);
	fflush(stderr);
	progress_is_on_screen = false;
}

static void show_progress(void)
{
	static size_t files;
	static time_t last;
	const time_t now = time(NULL);

	last = last ? last : now;
	if (++files % PROGRESS_FILES && now - last < PROGRESS_SECONDS)
		return;
	last = now;
	clear_progress();
	progress_is_on_screen = isatty(STDERR_FILENO);
	fprintf(stderr, "omh: read %zu files so far%s", files, progress_is_on_screen ? "" : "\n");
	fflush(stderr);
}

static void skip(const char *why)
{
	clear_progress();
	tool_fail(0, "skipped %s: %s", path, why);
	tally_skip(path, why);
}

static void read_file(int fd)
{
	struct record record;
	const char *why = record_read(&record, fd);

	if (why)
		skip(why);
	else
		tally_add(&record);
	json_decref(record.document);
	show_progress();
}

static void read_any(int fd, int depth);

/* Any user may have put a link or a device there, and to open a device can have an effect. */
static void read_entry(DIR *folder, const struct dirent *entry, int depth)
{
	mode_t type = (mode_t)DTTOIF(entry->d_type);
	struct stat status;
	int fd;

	if (entry->d_type == DT_UNKNOWN &&
	    !fstatat(dirfd(folder), entry->d_name, &status, AT_SYMLINK_NOFOLLOW))
		type = status.st_mode;
	if (!S_ISREG(type) && !S_ISDIR(type))
		skip("it is not a plain file");
	else if ((fd = openat(dirfd(folder), entry->d_name,
			      O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC)) < 0)
		skip(strerror(errno));
	else
		read_any(fd, depth + 1);
}

static void read_folder(DIR *folder, int depth)
{
	char *const end = path + strlen(path);

	/* A name that starts with a dot is a record that is being written. */
	for (const struct dirent *entry; errno = 0, (entry = readdir(folder)); *end = '\0')
		if (entry->d_name[0] != '.') {
			snprintf(end, sizeof(path) - (size_t)(end - path), "%s%s",
				 end[-1] == '/' ? "" : "/", entry->d_name);
			read_entry(folder, entry, depth);
		}
	if (errno)
		skip(strerror(errno));
	closedir(folder);
}

/* Closes fd. */
static void read_any(int fd, int depth)
{
	struct stat status;
	DIR *folder;

	if (fstat(fd, &status) || !S_ISDIR(status.st_mode)) {
		read_file(fd);
	} else if (depth > DEPTH_MAX) {
		skip("it lies too deep");
	} else if ((folder = fdopendir(fd))) {
		read_folder(folder, depth);
		return;
	} else {
		skip(strerror(errno));
	}
	close(fd);
}

int omh_summary_main(int argc, char **argv)
{
	static const struct option options[] = { { "help", no_argument, NULL, 'h' },
						 { "json", no_argument, NULL, 'j' },
						 { 0 } };
	bool as_json = false;
	json_t *summary;

	for (int option; (option = getopt_long(argc, argv, ":h", options, NULL)) != -1;) {
		if (option == 'h')
			return fputs(usage, stdout) < 0;
		if (option != 'j')
			return tool_bad_option(option, argv);
		as_json = true;
	}
	if (optind == argc)
		return tool_fail(EXIT_USAGE, "summary needs the folder that OMH_RECORD names");
	for (int i = optind; i < argc; i++) {
		const int fd = open(argv[i], O_RDONLY | O_NONBLOCK | O_CLOEXEC);

		clear_progress();
		if (fd < 0)
			return tool_fail(EXIT_FAILURE, "cannot read %s: %s", argv[i],
					 strerror(errno));
		snprintf(path, sizeof(path), "%s", argv[i]);
		read_any(fd, 0);
	}
	clear_progress();
	summary = tally_document();
	if (as_json) {
		tool_print_json(summary);
	} else {
		summary_print(summary);
		json_decref(summary);
	}
	return EXIT_SUCCESS;
}
