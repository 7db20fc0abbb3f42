#include "record.h"

#include <errno.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/utsname.h>
#include <time.h>
#include <unistd.h>

#include "config.h"
#include "store.h"
#include "utf8.h"

#define BEGIN_WAIT_MS 100
#define END_WAIT_MS 1000

/* An escape is six bytes long, and the account holds every text but the few that are fixed. */
_Static_assert(STORE_TEXT_SIZE >= 6 * (sizeof(struct job_account) - 1024) + 2048,
	       "a record always fits");

__attribute__((format(printf, 2, 3))) static void put(struct store *file, const char *format, ...)
{
	const size_t used = strlen(file->text);
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(file->text + used, sizeof(file->text) - used, format, arguments);
	va_end(arguments);
}

static void put_text(struct store *file, const char *key, const char *text)
{
	const unsigned char *c = (const unsigned char *)text;

	put(file, "  \"%s\": \"", key);
	for (size_t length; *c; c += length ? length : 1)
		if (!(length = utf8_length(c)))
			put(file, UTF8_REPLACEMENT);
		else if (*c < ' ' || *c == 0x7f || *c == '"' || *c == '\\')
			put(file, "\\u%04x", *c);
		else
			put(file, "%.*s", (int)length, c);
	put(file, "\",\n");
}

static void put_number(struct store *file, const char *key, uint64_t number)
{
	put(file, "  \"%s\": %" PRIu64 ",\n", key, number > INT64_MAX ? INT64_MAX : number);
}

static const char *cache_of(uint32_t seen)
{
	return seen & OMH_SEEN_UNPROTECTED     ? "unprotected"
	       : seen & OMH_SEEN_OUR_CACHE     ? "ours"
	       : seen & OMH_SEEN_GUARDED       ? "guarded"
	       : seen & OMH_SEEN_BENEATH_VERBS ? "beneath verbs"
	       : seen & OMH_SEEN_NEVER_STALE   ? "never stale"
					       : "none";
}

static void put_runtimes(struct store *file, const struct omh_report *sum)
{
	const char *separator = "";

	put(file, "  \"runtimes\": {");
	for (size_t i = 0; i < OMH_RUNTIMES; i++)
		if (sum->runtimes[i].seen) {
			put(file, "%s\"%s\": \"%s\"", separator,
			    i == OMH_RUNTIME_VERBS ? "verbs" : verdict_runtimes[i],
			    cache_of(sum->runtimes[i].seen));
			separator = ", ";
		}
	put(file, "},\n");
}

static void put_job(struct store *file, const struct job_account *account, const char *host)
{
	const int64_t seconds = time(NULL) - account->began;

	put_text(file, "format", RECORD_FORMAT);
	put_number(file, "version", RECORD_VERSION);
	put_text(file, "release", PACKAGE_VERSION);
	put_number(file, "uid", getuid());
	put_text(file, "user", account->user);
	put_text(file, "program", account->program);
	put_text(file, "host", host);
	put_text(file, "launcher", account->launcher);
	put_text(file, "job", account->job);
	put_text(file, "step", account->step);
	put_number(file, "began", (uint64_t)account->began);
	put_number(file, "seconds", seconds < 0 ? 0 : (uint64_t)seconds);
}

static void put_verdict(struct store *file, const struct omh_report *sum,
			const struct verdict *verdict)
{
	put_number(file, "ranks", verdict->ranks);
	put_number(file, "unprotected_ranks", verdict->unprotected_ranks);
	put_text(file, "verdict", verdict_names[verdict->kind]);
	put_text(file, "cause", verdict->cause);
	put_runtimes(file, sum);
	put_text(file, "level", sum->level_name);
	put_text(file, "level_cause", sum->level_cause);
	put_number(file, "hits", verdict->hits);
	put_number(file, "misses", verdict->misses);
	put_number(file, "registered_again", sum->unproved);
	put_text(file, "registered_again_cause", sum->unproved_cause);
	put_number(file, "prevented", sum->prevented);
	put_number(file, "peak_pinned_bytes", (uint64_t)sum->peak_pinned_bytes);
	put(file, "  \"advice\": {\"keep_memory\": %s, \"percent\": %u}\n",
	    verdict->advice.keep_memory ? "true" : "false", verdict->advice.percent);
}

static int write_record(const struct job_account *account, const struct verdict *verdict,
			unsigned wait_ms)
{
	struct utsname system = { .nodename = "" };
	struct store *file;

	if (!*account->folder)
		return 0;
	if (strlen(account->folder) == sizeof(account->folder) - 1)
		return ENAMETOOLONG;
	if (!(file = store_take()))
		return ETIMEDOUT;
	uname(&system);
	snprintf(file->path, sizeof(file->path), "%s/%" PRId64 "-%u-%016" PRIx64 ".json",
		 account->folder, account->began, getuid(), account->id);
	if (verdict) {
		put(file, "{\n");
		put_job(file, account, system.nodename);
		put_verdict(file, &account->sum, verdict);
		put(file, "}\n");
	}
	return store_commit(file, wait_ms);
}

void record_begin(const struct job_account *account)
{
	struct verdict verdict;

	verdict_reach(&verdict, account, false);
	write_record(account, &verdict, BEGIN_WAIT_MS);
}

int record_end(const struct job_account *account, const struct verdict *verdict)
{
	return write_record(account, verdict, END_WAIT_MS);
}
