/* Parses a trace, and refuses a bad one with its file and line. It needs libc alone. */
#include "reader.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <stdarg.h>
#include <string.h>

#include "opal_memhooks.h"
#include "scan.h"

#define TAR_MARK_OFFSET 257
#define BLANKS " \t"

/* What reading a line gives, besides -1. */
enum {
	NO_LINE,
	WHOLE_LINE,
	CUT_LINE,
};

__attribute__((format(printf, 2, 3))) static int refuse(struct reader *reader, const char *format,
							...)
{
	char why[256];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(why, sizeof(why), format, arguments);
	va_end(arguments);
	snprintf(reader->error, sizeof(reader->error), "%s:%" PRIu64 ": %s", reader->name,
		 reader->line, why);
	return -1;
}

static int refuse_foreign(struct reader *reader)
{
	/* gzip, zstd, xz, bzip2 and zip. */
	static const char *const packed[] = { "\x1f\x8b", "\x28\xb5\x2f\xfd", "\3757zXZ", "BZh",
					      "PK\3\4" };
	const char *text = reader->text;

	for (size_t i = 0; i < sizeof(packed) / sizeof(*packed); i++)
		if (!strncmp(text, packed[i], strlen(packed[i])))
			return refuse(
				reader,
				"this file is compressed in a way that this omh cannot read: unpack it");
	if (!strncmp(text, "\xff\xfe", 2) || !strncmp(text, "\xfe\xff", 2))
		return refuse(reader,
			      "this file is UTF-16, and a trace is ASCII: convert it with iconv");
	return refuse(reader, "not a trace: it does not begin with \"" OMH_TRACE_MAGIC "1\"");
}

static int next_byte(struct reader *reader)
{
	int c = getc_unlocked(reader->stream);

	reader->bytes += c != EOF;
	return c;
}

/* Reads on to where tar has its mark. */
static bool is_tar(struct reader *reader)
{
	const char *mark = "ustar";

	while (reader->bytes < TAR_MARK_OFFSET && next_byte(reader) != EOF)
		continue;
	while (*mark && next_byte(reader) == *mark)
		mark++;
	return !*mark;
}

/* Fills text, without the line's end (LF, CRLF or CR) or trailing blanks. */
static int read_line(struct reader *reader)
{
	size_t length = 0;
	int c = next_byte(reader);

	if (c == '\n' && reader->after_cr)
		c = next_byte(reader);
	reader->line++;
	for (; c > 0 && c != '\n' && c != '\r' && length < READER_MAX_LINE; c = next_byte(reader))
		reader->text[length++] = (char)c;
	while (length && isblank((unsigned char)reader->text[length - 1]))
		length--;
	reader->text[length] = '\0';
	reader->after_cr = c == '\r';
	if (c == '\n' || c == '\r')
		return WHOLE_LINE;
	if (!c && !reader->has_magic && is_tar(reader))
		return refuse(reader, "this file is a tar archive: unpack it, and name the folder");
	if (c != EOF && !reader->has_magic)
		return refuse_foreign(reader);
	if (c > 0)
		return refuse(reader, "the line is longer than %d bytes", READER_MAX_LINE);
	/* A node that crashes can leave zeros in place of the last blocks. */
	while (!c)
		c = next_byte(reader);
	if (c != EOF)
		return refuse(reader, "the line holds a zero byte: the file is damaged");
	if (ferror(reader->stream))
		return refuse(reader, "%s",
			      errno == EBADMSG ? "the compressed data is damaged"
					       : strerror(errno));
	return length ? CUT_LINE : NO_LINE;
}

enum field {
	SIZE,
	NS,
	FLAGS,
	ACCESS,
	COUNT,
	PID,
	RANK,
	PAGE,
	RANKS,
	BEGAN,
	SITE,
	OFFSET,
	MODIFIED,
	CPU_US,
	CHURN_US,
	CHURN_BYTES,
	PEAK_BYTES,
	ROOM_BYTES,
	FIELDS
};
#define ABSENT UINT64_MAX

#define TAKE_NAME(key, field) (take(at, key) && (take_name(at, field, sizeof(field)), true))

static bool take_known_name(struct reader *reader, const char **at, bool is_process)
{
	struct reader_process *process = &reader->process;

	if (!is_process)
		return TAKE_NAME("text:", reader->note.text);
	return TAKE_NAME("program:", process->program) || TAKE_NAME("host:", process->host) ||
	       TAKE_NAME("job:", process->job) || TAKE_NAME("launch:", process->launch);
}

static uint64_t or_zero(uint64_t value)
{
	return value == ABSENT ? 0 : value;
}

/* The part after "#". Unknown fields are skipped. */
static int parse_fields(struct reader *reader, const char *at, bool is_process,
			uint64_t values[FIELDS])
{
	static const struct {
		const char *key;
		uint64_t limit;
	} fields[FIELDS] = {
		[SIZE] = { "size:", UINT64_MAX },
		[NS] = { "ns:", INT64_MAX },
		[FLAGS] = { "flags:", UINT32_MAX },
		[ACCESS] = { "access:", UINT32_MAX },
		[COUNT] = { "count:", INT64_MAX },
		[PID] = { "pid:", INT32_MAX },
		[RANK] = { "rank:", INT32_MAX },
		[PAGE] = { "page:", 1u << 30 },
		[RANKS] = { "ranks:", INT32_MAX },
		[BEGAN] = { "began:", INT64_MAX >> 8 },
		[SITE] = { "site:", UINT16_MAX },
		[OFFSET] = { "offset:", INT64_MAX },
		[MODIFIED] = { "modified:", INT64_MAX },
		[CPU_US] = { "cpu_us:", INT64_MAX >> 8 },
		[CHURN_US] = { "churn_us:", INT64_MAX >> 8 },
		[CHURN_BYTES] = { "churn_bytes:", INT64_MAX >> 8 },
		[PEAK_BYTES] = { "peak_bytes:", INT64_MAX >> 8 },
		[ROOM_BYTES] = { "room_bytes:", INT64_MAX },
	};

	for (int i = 0; i < FIELDS; i++)
		values[i] = ABSENT;
	if (!take(&at, "#"))
		return refuse(reader, "expected \"#\" and the fields");
	do {
		size_t key_length;
		int i = 0;

		while (i < FIELDS && !take(&at, fields[i].key))
			i++;
		if (i < FIELDS) {
			if (!take_number(&at, fields[i].limit, &values[i]) ||
			    (take(&at, "") && *at && *at != ','))
				return refuse(reader, "\"%s\" needs a whole number up to %" PRIu64,
					      fields[i].key, fields[i].limit);
		} else if (!take_known_name(reader, &at, is_process)) {
			key_length = strcspn(at, ":,");
			if (at[key_length] != ':')
				return refuse(reader, "expected a field, as in \"size:4096\"");
			at += key_length + strcspn(at + key_length, ",");
		}
	} while (take(&at, ","));
	if (values[NS] != ABSENT && values[NS] > reader->ns)
		reader->ns = values[NS];
	return 0;
}

static int parse_event(struct reader *reader, const char *at, struct reader_event *event)
{
	uint64_t values[FIELDS], last, detail;

	if (!take(&at, "[") || !take_number(&at, UINT64_MAX, &event->start) || !take(&at, ",") ||
	    !take_number(&at, UINT64_MAX, &last) || !take(&at, "]") || !take(&at, ","))
		return refuse(reader, "expected a range, as in \"[0x1000, 0x1fff],\"");
	event->length = last - event->start + 1;
	if (last < event->start || !event->length)
		return refuse(reader, "the range ends before it starts, or wraps");
	if (parse_fields(reader, at, false, values))
		return -1;
	if (values[SIZE] != event->length)
		return refuse(reader, "the range holds %" PRIu64 " bytes, but size does not say so",
			      event->length);
	detail = values[FLAGS] != ABSENT ? values[FLAGS] : values[ACCESS];
	event->detail |= (unsigned)or_zero(detail);
	event->site = (uint16_t)or_zero(values[SITE]);
	event->ns = reader->ns;
	reader->has_events = true;
	return 1;
}

static int parse_process(struct reader *reader, const char *at)
{
	uint64_t values[FIELDS];

	if (reader->has_events)
		return refuse(reader, "the process line must come before the events");
	if (parse_fields(reader, at, true, values))
		return -1;
	reader->process.pid = (int64_t)values[PID];
	reader->process.rank = (int64_t)values[RANK];
	reader->process.ranks = (int64_t)values[RANKS];
	reader->process.began_ms = (int64_t)values[BEGAN];
	if (values[PAGE] == ABSENT)
		return 0;
	if (values[PAGE] < 512 || values[PAGE] & (values[PAGE] - 1))
		return refuse(reader, "the page size is not a power of two from 512 up");
	reader->process.page_size = values[PAGE];
	return 0;
}

static int parse_note(struct reader *reader, const char *at, enum reader_note_kind kind)
{
	struct reader_note *note = &reader->note;
	uint64_t values[FIELDS];

	*note->text = '\0';
	if (parse_fields(reader, at, false, values))
		return -1;
	if (kind <= READER_PACKED) {
		if (values[COUNT] > INT64_MAX - reader->counts[kind])
			return refuse(reader, "the count is missing or too large");
		reader->counts[kind] += values[COUNT];
	} else if (reader->noted) {
		note->kind = kind;
		note->site = (uint16_t)or_zero(values[SITE]);
		note->flags = (unsigned)or_zero(values[FLAGS]);
		note->size = or_zero(values[SIZE]);
		note->offset = or_zero(values[OFFSET]);
		note->modified = or_zero(values[MODIFIED]);
		note->cpu_us = or_zero(values[CPU_US]);
		note->churn_us = or_zero(values[CHURN_US]);
		note->churn_bytes = or_zero(values[CHURN_BYTES]);
		note->peak_bytes = or_zero(values[PEAK_BYTES]);
		note->room_bytes = or_zero(values[ROOM_BYTES]);
		reader->noted(reader->context, note);
	}
	return 0;
}

static int parse_magic(struct reader *reader, const char *at)
{
	uint64_t version;

	if (!take(&at, OMH_TRACE_MAGIC) || !take_number(&at, UINT64_MAX, &version) || !version)
		return refuse_foreign(reader);
	if (version > 1 || *at == '.')
		return refuse(
			reader,
			"this trace has a newer format than version 1: read it with a newer omh");
	if (*at)
		return refuse_foreign(reader);
	reader->has_magic = true;
	return 0;
}

static bool is_word(const char *text, size_t length, const char *word)
{
	return !strncmp(text, word, length) && !word[length];
}

/* 1 for an event, 0 for any other line, or -1. */
static int parse_line(struct reader *reader, const char *word, struct reader_event *event)
{
	static const char *const kinds[] = { OMH_TRACE_NAMES };
	static const char *const notes[] = { READER_NOTE_NAMES };
	size_t length = strspn(word, "abcdefghijklmnopqrstuvwxyz0123456789_-");
	const char *at = word + length;
	uint64_t values[FIELDS];

	if (!length || !take(&at, "=>"))
		return refuse(
			reader, "%s",
			strstr(word, OMH_TRACE_MAGIC)
				? "a second trace begins here: give each as a file of its own"
				: "expected a record, as in \"release => [0x1000, 0x1fff], ...\"");
	reader->complete = is_word(word, length, "end");
	event->detail = 0;
	for (size_t kind = 0; kind < sizeof(kinds) / sizeof(*kinds); kind++) {
		event->kind = (enum omh_trace_kind)kind;
		if (is_word(word, length, kinds[kind]))
			return parse_event(reader, at, event);
	}
	if (is_word(word, length, "malloc") || is_word(word, length, "free")) {
		event->kind = *word == 'm' ? OMH_TRACE_ALLOC : OMH_TRACE_RELEASE;
		event->detail = OMH_EVENT_MALLOC;
		return parse_event(reader, at, event);
	}
	if (is_word(word, length, "process"))
		return parse_process(reader, at);
	if (reader->complete)
		return parse_fields(reader, at, false, values);
	for (size_t kind = 0; kind < sizeof(notes) / sizeof(*notes); kind++)
		if (is_word(word, length, notes[kind]))
			return parse_note(reader, at, (enum reader_note_kind)kind);
	reader->unknown++;
	return 0;
}

int reader_next(struct reader *reader, struct reader_event *event)
{
	int result = 0, line;

	while (!result && (line = read_line(reader)) != NO_LINE) {
		const char *at = reader->text;

		if (line < 0)
			return -1;
		if (!reader->has_magic)
			take(&at, "\xef\xbb\xbf");
		at += strspn(at, BLANKS);
		if (!*at)
			continue;
		if (!reader->has_magic)
			result = parse_magic(reader, at);
		else if (*at == '#')
			continue;
		else if (line == WHOLE_LINE)
			result = parse_line(reader, at, event);
		/* Half a number is another number, so a cut line is ignored. Only the end is safe:
		 * half a time is an earlier one. */
		else if ((reader->complete = take(&at, "end =>")))
			parse_fields(reader, at, false, (uint64_t[FIELDS]){ 0 });
	}
	reader->is_empty = !result && !reader->has_magic;
	if (reader->is_empty)
		return refuse(reader, "not a trace: the file is empty");
	return result;
}

int reader_attach(struct reader *reader, FILE *stream, const char *name)
{
	*reader = (struct reader){
		.process = { .pid = -1,
			     .rank = -1,
			     .ranks = -1,
			     .began_ms = -1,
			     .page_size = 4096 },
		.stream = stream,
		.name = name,
	};
	if (stream)
		return 0;
	snprintf(reader->error, sizeof(reader->error), "%s: %s", name, strerror(errno));
	return -1;
}

int reader_open(struct reader *reader, const char *path)
{
	return reader_attach(reader, strcmp(path, "-") ? fopen(path, "r") : stdin, path);
}

void reader_close(struct reader *reader)
{
	if (reader->stream != stdin)
		fclose(reader->stream);
}
