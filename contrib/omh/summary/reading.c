#include "reading.h"

#include <errno.h>
#include <math.h>
#include <stdarg.h>
#include <string.h>
#include <unistd.h>

#include "base/text.h"
#include "components/bridge/job/record.h"
#include "contrib/omh/tool.h"

/* Several times what the writer can make. */
#define RECORD_SIZE_MAX 65536
#define TEXT_MAX 1536
#define YEAR_10000 253402300800
#define BYTE_ORDER_MARK "\xef\xbb\xbf"

const char *const record_count_names[RECORD_COUNTS] = {
	"ranks", "unprotected_ranks", "hits", "misses", "registered_again", "prevented"
};

static char fault[256];

/* The first fault is the one that is told. */
__attribute__((format(printf, 1, 2))) static const char *note(const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	if (!*fault)
		vsnprintf(fault, sizeof(fault), format, arguments);
	va_end(arguments);
	return fault;
}

static const char *text_of(const json_t *object, const char *key)
{
	const json_t *member = json_object_get(object, key);

	if (json_is_string(member) && json_string_length(member) <= TEXT_MAX)
		return json_string_value(member);
	note("it is damaged: \"%s\" is missing, or is not a short text", key);
	return "";
}

static uint64_t number_of(const json_t *object, const char *key)
{
	const json_t *member = json_object_get(object, key);
	const double real = json_real_value(member);

	if (json_is_integer(member) && json_integer_value(member) >= 0)
		return (uint64_t)json_integer_value(member);
	/* Some tools write every number back as 4.0. */
	if (json_is_real(member) && real >= 0 && real < 0x1p63 && floor(real) >= real)
		return (uint64_t)real;
	note("it is damaged: \"%s\" is missing, or is not a whole number", key);
	return 0;
}

/* A cut within a word or a character is reported as a fault of syntax, just before the end. */
static bool is_truncated(const char *text, size_t length, const json_error_t *error)
{
	const struct omh_text whole = omh_text_trim(text, length);

	if (!whole.length || *whole.start != '{')
		return !whole.length;
	return json_error_code(error) == json_error_premature_end_of_input ||
	       (whole.start[whole.length - 1] != '}' && (size_t)error->position + 3 >= length &&
		json_error_code(error) != json_error_end_of_input_expected);
}

static json_t *parse(int fd)
{
	static char buffer[RECORD_SIZE_MAX + 1];
	const ssize_t length = read(fd, buffer, sizeof(buffer));
	const size_t mark = length >= 3 && !memcmp(buffer, BYTE_ORDER_MARK, 3) ? 3 : 0;
	json_error_t error;
	json_t *document;

	if (length < 0 || length > RECORD_SIZE_MAX) {
		note("%s", length < 0 ? strerror(errno) : "it is too large to be a job record");
		return NULL;
	}
	document = json_loadb(buffer + mark, (size_t)length - mark, JSON_REJECT_DUPLICATES, &error);
	if (!document && is_truncated(buffer + mark, (size_t)length - mark, &error))
		note("it is truncated");
	else if (!document)
		note("it is not a job record, which is JSON in UTF-8 (line %d: %s)", error.line,
		     error.text);
	return document;
}

static enum verdict_kind verdict_of(const json_t *document)
{
	const char *name = text_of(document, "verdict");

	for (int kind = 0; kind < VERDICTS; kind++)
		if (strcmp(name, verdict_names[kind]) == 0)
			return (enum verdict_kind)kind;
	note("it is damaged: there is no verdict \"%.40s\"", name);
	return VERDICT_UNFINISHED;
}

static void read_members(struct record *record)
{
	const json_t *document = record->document, *advice = json_object_get(document, "advice");

	record->program = text_of(document, "program");
	record->user = text_of(document, "user");
	record->job = text_of(document, "job");
	record->step = text_of(document, "step");
	record->cause = text_of(document, "cause");
	record->registered_again_cause = text_of(document, "registered_again_cause");
	record->verdict = verdict_of(document);
	record->uid = number_of(document, "uid");
	record->began = number_of(document, "began");
	if (record->began >= YEAR_10000)
		note("it is damaged: \"began\" is not a time in seconds");
	record->peak_pinned_bytes = number_of(document, "peak_pinned_bytes");
	for (size_t i = 0; i < RECORD_COUNTS; i++)
		record->counts[i] = number_of(document, record_count_names[i]);
	if (!json_is_boolean(json_object_get(advice, "keep_memory")))
		note("it is damaged: \"keep_memory\" is missing, or is not true or false");
	record->would_gain = json_is_true(json_object_get(advice, "keep_memory"));
	record->gain_percent = number_of(advice, "percent");
}

const char *record_read(struct record *record, int fd)
{
	uint64_t version;

	*fault = '\0';
	if (!(record->document = parse(fd)))
		return fault;
	if (strcmp(tool_text(record->document, "format"), RECORD_FORMAT) != 0)
		return note("it is JSON, but not a job record");
	version = number_of(record->document, "version");
	if (version != RECORD_VERSION)
		return note("it has version %ju, and this omh reads version %d%s",
			    (uintmax_t)version, RECORD_VERSION,
			    version ? " (use a newer omh)" : "");
	read_members(record);
	return *fault ? fault : NULL;
}
