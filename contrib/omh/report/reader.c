#include "reader.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <stdarg.h>
#include <string.h>

#include "opal_memhooks.h"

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
	const char *text = reader->text;

	if (!strncmp(text, "\x1f\x8b", 2) || !strncmp(text, "\x28\xb5\x2f\xfd", 4))
		return refuse(reader,
			      "this file is compressed: unpack it, or pipe it to \"omh report -\"");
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
		return refuse(reader, "%s", strerror(errno));
	return length ? CUT_LINE : NO_LINE;
}

/* Steps over blanks and the token, if that is next. */
static bool take(const char **at, const char *token)
{
	const char *c = *at;

	while (*c == ' ' || *c == '\t')
		c++;
	for (; *token; token++, c++)
		if (*c != *token)
			return false;
	*at = c;
	return true;
}

static unsigned digit_value(char c)
{
	if (c >= '0' && c <= '9')
		return (unsigned)(c - '0');
	c |= 'a' ^ 'A';
	return c >= 'a' && c <= 'f' ? (unsigned)(c - 'a' + 10) : 16;
}

/* Decimal, or hexadecimal after 0x. Unlike strtoull it takes no sign and no octal. */
static bool take_number(const char **at, uint64_t limit, uint64_t *value)
{
	unsigned base = take(at, "0x") || take(at, "0X") ? 16 : 10, digit;
	const char *first;

	if (base == 10)
		take(at, "");
	for (first = *at, *value = 0; (digit = digit_value(**at)) < base; ++*at)
		if (__builtin_mul_overflow(*value, base, value) ||
		    __builtin_add_overflow(*value, digit, value))
			return false;
	return *at != first && *value <= limit;
}

static void take_name(const char **at, char name[static 256])
{
	size_t length = 0;

	for (const char *c = *at; *c && *c != ','; *at = ++c) {
		char byte = *c;

		if (byte == '%' && digit_value(c[1]) < 16 && digit_value(c[2]) < 16) {
			byte = (char)(digit_value(c[1]) << 4 | digit_value(c[2]));
			c += 2;
		}
		if (length < 255 && byte)
			name[length++] = byte;
	}
	name[length] = '\0';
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
	FIELDS
};
#define ABSENT UINT64_MAX

/* The part after "#". Unknown fields are skipped, as are names outside the process line. */
static int parse_fields(struct reader *reader, const char *at, bool names, uint64_t values[FIELDS])
{
	static const struct {
		const char *key;
		uint64_t limit;
	} fields[FIELDS] = {
		[SIZE] = { "size:", UINT64_MAX },   [NS] = { "ns:", INT64_MAX },
		[FLAGS] = { "flags:", UINT32_MAX }, [ACCESS] = { "access:", UINT32_MAX },
		[COUNT] = { "count:", INT64_MAX },  [PID] = { "pid:", INT32_MAX },
		[RANK] = { "rank:", INT32_MAX },    [PAGE] = { "page:", 1u << 30 },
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
		} else if (names && take(&at, "program:")) {
			take_name(&at, reader->program);
		} else if (names && take(&at, "host:")) {
			take_name(&at, reader->host);
		} else {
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
	event->detail |= detail == ABSENT ? 0 : (unsigned)detail;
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
	reader->pid = (int64_t)values[PID];
	reader->rank = (int64_t)values[RANK];
	if (values[PAGE] == ABSENT)
		return 0;
	if (values[PAGE] < 512 || values[PAGE] & (values[PAGE] - 1))
		return refuse(reader, "the page size is not a power of two from 512 up");
	reader->page_size = values[PAGE];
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
	if (!is_word(word, length, "dropped")) {
		reader->unknown++;
		return 0;
	}
	if (parse_fields(reader, at, false, values))
		return -1;
	if (values[COUNT] > INT64_MAX - reader->dropped)
		return refuse(reader, "the count of dropped records is missing or too large");
	reader->dropped += values[COUNT];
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
	if (!result && !reader->has_magic)
		return refuse(reader, "not a trace: the file is empty");
	return result;
}

void reader_attach(struct reader *reader, FILE *stream, const char *name)
{
	*reader = (struct reader){
		.pid = -1, .rank = -1, .page_size = 4096, .stream = stream, .name = name
	};
}

int reader_open(struct reader *reader, const char *path)
{
	reader_attach(reader, strcmp(path, "-") ? fopen(path, "r") : stdin, path);
	if (reader->stream)
		return 0;
	snprintf(reader->error, sizeof(reader->error), "%s: %s", path, strerror(errno));
	return -1;
}

void reader_close(struct reader *reader)
{
	if (reader->stream != stdin)
		fclose(reader->stream);
}
