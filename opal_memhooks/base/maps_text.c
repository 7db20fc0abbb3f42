/* See maps_text.h. Any user can name a file, so nothing here trusts the text. */
#include "base/maps_text.h"

struct cursor {
	const char *at, *end;
};

static bool take_byte(struct cursor *cursor, char byte)
{
	if (cursor->at == cursor->end || *cursor->at != byte)
		return false;
	cursor->at++;
	return true;
}

/* False if there is no digit, or the number does not fit. */
static bool take_number(struct cursor *cursor, unsigned base, uint64_t *value)
{
	const char *first = cursor->at;

	for (*value = 0; cursor->at < cursor->end; cursor->at++) {
		const char c = *cursor->at;

		if (!(c >= '0' && c <= '9') && !(base == 16 && c >= 'a' && c <= 'f'))
			break;
		if (__builtin_mul_overflow(*value, base, value) ||
		    __builtin_add_overflow(*value, (unsigned)(c <= '9' ? c - '0' : c - 'a' + 10),
					   value))
			return false;
	}
	return cursor->at > first;
}

static bool take_field(struct cursor *cursor, unsigned base, uint64_t *value, char after)
{
	return take_number(cursor, base, value) && take_byte(cursor, after);
}

/* start-end rwxp offset major:minor inode   name */
static bool parse_line(const char *text, size_t length, struct omh_mapping *mapping)
{
	struct cursor line = { text, text + length };
	uint64_t start, end, major, minor;

	if (!take_field(&line, 16, &start, '-') || !take_field(&line, 16, &end, ' ') ||
	    line.end - line.at < 4)
		return false;
	mapping->readable = line.at[0] == 'r';
	mapping->writable = line.at[1] == 'w';
	mapping->executable = line.at[2] == 'x';
	mapping->shared = line.at[3] != 'p';
	line.at += 4;
	if (!take_byte(&line, ' ') || !take_field(&line, 16, &mapping->offset, ' ') ||
	    !take_field(&line, 16, &major, ':') || !take_field(&line, 16, &minor, ' ') ||
	    !take_field(&line, 10, &mapping->inode, ' ') || (major | minor) > UINT32_MAX)
		return false;
	while (take_byte(&line, ' '))
		continue;
	mapping->start = start;
	mapping->end = end;
	mapping->device = major << 32 | minor;
	mapping->anonymous = !mapping->shared && !(mapping->device | mapping->inode);
	mapping->name = line.at;
	return start < end;
}

bool omh_maps_feed(struct omh_maps_parser *parser, char byte, struct omh_mapping *mapping)
{
	const size_t length = parser->length;

	if (byte != '\n') {
		if (length < sizeof(parser->head) - 1)
			parser->head[parser->length++] = byte;
		return false;
	}
	parser->length = 0;
	parser->head[length] = '\0';
	if (!parse_line(parser->head, length, mapping))
		return false;
	/* A name that was cut short must not pass for a shorter one. */
	if (length == sizeof(parser->head) - 1)
		mapping->name = "";
	return true;
}
