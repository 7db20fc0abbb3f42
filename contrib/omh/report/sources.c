/* Finds and opens traces as people bring them. zlib stays out of the reader, which jobs preload. */
#include "sources.h"

#include <dirent.h>
#include <errno.h>
#include <glob.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "contrib/omh/tool.h"

#define FOLDERS_DEEP 2 /* enough for -o traces/%j/%h/ */

#ifdef HAVE_ZLIB
#include <zlib.h>

/* Data that is cut short reads as an end, as it does in a plain trace. */
static ssize_t read_gzip(void *file, char *text, size_t size)
{
	const int count = gzread(file, text, (unsigned)size);
	int error = Z_OK;

	if (count < 0)
		gzerror(file, &error);
	if (error != Z_OK && error != Z_ERRNO)
		errno = EBADMSG;
	return count;
}

static int close_gzip(void *file)
{
	return gzclose(file);
}

int sources_open(struct reader *reader, const char *path)
{
	static const cookie_io_functions_t functions = { .read = read_gzip, .close = close_gzip };
	gzFile file = strcmp(path, "-") ? gzopen(path, "r") : gzdopen(dup(STDIN_FILENO), "r");

	return reader_attach(reader, file ? fopencookie(file, "r", functions) : NULL, path);
}
#else
int sources_open(struct reader *reader, const char *path)
{
	return reader_open(reader, path);
}
#endif

static bool is_kind(const char *path, mode_t kind)
{
	struct stat status;

	return !stat(path, &status) && (status.st_mode & S_IFMT) == kind;
}

bool sources_is_trace(const char *path)
{
	struct reader reader;
	struct reader_event event;

	if (!is_kind(path, S_IFREG) || sources_open(&reader, path))
		return false;
	reader_next(&reader, &event);
	reader_close(&reader);
	return reader.has_magic;
}

static void append(struct sources *sources, const char *path)
{
	sources->paths = reallocarray(sources->paths, sources->count + 1, sizeof(char *));
	if (!sources->paths || !(sources->paths[sources->count++] = strdup(path)))
		exit(tool_fail(EXIT_FAILURE, "out of memory"));
}

/* A file with such a name counts even if it is empty or damaged, so that the user hears of it. */
static bool has_trace_name(const char *name)
{
	const char *dot = strrchr(name, '.');

	return dot && (!strcmp(dot, ".trace") ||
		       (!strcmp(dot, ".gz") && dot - name > 6 && !strncmp(dot - 6, ".trace", 6)));
}

/* NOLINTNEXTLINE(misc-no-recursion): depth bounds it */
static int add_folder(struct sources *sources, const char *folder, int depth)
{
	DIR *entries = opendir(folder);
	const char *slash = folder[strlen(folder) - 1] == '/' ? "" : "/";
	int status = 0;

	if (!entries)
		return tool_fail(EXIT_FAILURE, "%s: %s", folder, strerror(errno));
	for (const struct dirent *entry; !status && (entry = readdir(entries));) {
		char *path;

		if (*entry->d_name == '.')
			continue;
		path = tool_allocate(strlen(folder) + strlen(entry->d_name) + 2, 1);
		sprintf(path, "%s%s%s", folder, slash, entry->d_name);
		if (is_kind(path, S_IFDIR))
			status = depth ? add_folder(sources, path, depth - 1) : 0;
		else if ((has_trace_name(entry->d_name) && is_kind(path, S_IFREG)) ||
			 sources_is_trace(path))
			append(sources, path);
		free(path);
	}
	closedir(entries);
	return status;
}

int sources_add(struct sources *sources, const char *path)
{
	const size_t before = sources->count;
	int status;

	if (!strcmp(path, "-") || !is_kind(path, S_IFDIR)) {
		append(sources, path);
		return 0;
	}
	status = add_folder(sources, path, FOLDERS_DEEP);
	if (status || sources->count > before)
		return status;
	return tool_fail(EXIT_FAILURE, "the folder %s holds no trace: make one with omh run", path);
}

int sources_add_default(struct sources *sources)
{
	glob_t found;

	if (glob(DEFAULT_TRACES "{,.gz}", GLOB_BRACE, NULL, &found))
		return tool_fail(EXIT_USAGE, "no trace was named, and there is no " DEFAULT_TRACES
					     " here: make one with omh run");
	for (size_t i = 0; i < found.gl_pathc; i++)
		append(sources, found.gl_pathv[i]);
	globfree(&found);
	return 0;
}

static int by_name(const void *left, const void *right)
{
	return strverscmp(*(char *const *)left, *(char *const *)right);
}

void sources_sort(struct sources *sources)
{
	size_t kept = 0;

	qsort(sources->paths, sources->count, sizeof(char *), by_name);
	for (size_t i = 0; i < sources->count; i++)
		if (kept && !strcmp(sources->paths[i], sources->paths[kept - 1]))
			free(sources->paths[i]);
		else
			sources->paths[kept++] = sources->paths[i];
	sources->count = kept;
}

void sources_free(struct sources *sources)
{
	while (sources->count)
		free(sources->paths[--sources->count]);
	free(sources->paths);
}
