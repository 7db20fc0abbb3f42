#include "settings.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "error.h"
#include "lifecycle.h"
#include "os.h"

#define PREFIX "OMH_"
#define VALUE_MAX 4096
#define COUNT(array) (sizeof(array) / sizeof((array)[0]))

struct omh_settings omh_settings;

/* Exactly one of text, size and flag is set. */
static const struct setting {
	const char *name, *help;
	const char **text;
	size_t *size;
	_Atomic bool *flag;
} settings[] = {
	{ "OMH_MEMORY", "the memory components: a,b or ^a or none", .text = &omh_settings.memory },
	{ "OMH_STRICT", "also see releases that bypass libc", .flag = &omh_settings.strict },
	{ "OMH_TRACE", "the file to record events in", .text = &omh_settings.trace },
	{ "OMH_MAX_REGIONS", "a cache's default limit on regions",
	  .size = &omh_settings.max_regions },
	{ "OMH_MAX_BYTES", "a cache's default limit on pinned bytes",
	  .size = &omh_settings.max_bytes },
	{ "OMH_ARENA_MAX", "the limit on internal memory", .size = &omh_settings.arena_max },
};

static char values[COUNT(settings)][VALUE_MAX];
static bool is_set[COUNT(settings)];

/* Not <ctype.h>: the host's locale must not change what a setting means. */
static bool is_space(char c)
{
	return c == ' ' || (c >= '\t' && c <= '\r');
}

static bool is_digit(char c)
{
	return c >= '0' && c <= '9';
}

static int lower(char c)
{
	return c >= 'A' && c <= 'Z' ? c - 'A' + 'a' : c;
}

struct omh_text omh_text_trim(const char *start, size_t length)
{
	for (; length && is_space(*start); length--)
		start++;
	while (length && is_space(start[length - 1]))
		length--;
	return (struct omh_text){ start, length };
}

bool omh_text_is(struct omh_text text, const char *word)
{
	for (size_t i = 0; i < text.length; i++)
		if (lower(text.start[i]) != word[i])
			return false;
	return !word[text.length];
}

/* The parsers give NULL, or what is wrong. */
static const char *parse_flag(const char *value, _Atomic bool *flag)
{
	static const char *const words[] = { "0",     "1",    "off", "on", "no",       "yes",
					     "false", "true", "n",   "y",  "disabled", "enabled" };

	for (size_t i = 0; i < COUNT(words); i++)
		if (omh_text_is((struct omh_text){ value, strlen(value) }, words[i])) {
			*flag = i % 2;
			return NULL;
		}
	return "expected on or off";
}

static const char *parse_size(const char *value, size_t *size)
{
	static const char malformed[] = "expected a number such as 4096, 64M or 1.5 GiB";
	static const char units[] = "kmgt";
	size_t whole = 0, fraction = 0, scale = 1, unit = 1;
	struct omh_text suffix;
	const char *letter;

	if (!is_digit(*value))
		return malformed;
	for (; is_digit(*value); value++)
		if (__builtin_mul_overflow(whole, 10, &whole) ||
		    __builtin_add_overflow(whole, (size_t)(*value - '0'), &whole))
			return "the number is too large";
	if (*value == '.' && is_digit(value[1]))
		for (value++; is_digit(*value); value++)
			if (scale < 1000000) {
				fraction = fraction * 10 + (size_t)(*value - '0');
				scale *= 10;
			}

	suffix = omh_text_trim(value, strlen(value));
	letter = suffix.length ? strchr(units, lower(*suffix.start)) : NULL;
	if (letter) {
		unit <<= 10 * (letter - units + 1);
		suffix = (struct omh_text){ suffix.start + 1, suffix.length - 1 };
	}
	if (suffix.length && !omh_text_is(suffix, "b") &&
	    !(letter ? omh_text_is(suffix, "ib") || omh_text_is(suffix, "i")
		     : omh_text_is(suffix, "bytes")))
		return malformed;
	if (scale > 1 && !letter)
		return "a fraction needs a unit; write thousands with no separator";
	if (__builtin_mul_overflow(whole, unit, size) ||
	    __builtin_add_overflow(*size, fraction * unit / scale, size))
		return "the number is too large";
	return *size ? NULL : "it must be more than 0; OMH_MEMORY=none turns caching off";
}

static int read_variable(const char *variable)
{
	const size_t name_length = strcspn(variable, "=");
	const char *const typed = variable + name_length + (variable[name_length] == '=');
	const size_t length = strnlen(typed, VALUE_MAX);
	const struct omh_text value = omh_text_trim(typed, length);
	const char *wrong = NULL;
	size_t i = 0;

	while (strlen(settings[i].name) != name_length ||
	       strncmp(settings[i].name, variable, name_length) != 0)
		if (++i == COUNT(settings))
			return omh_set_error(
				-EINVAL,
				"%.*s is not a setting: they are OMH_MEMORY, OMH_STRICT, OMH_TRACE, OMH_MAX_REGIONS, OMH_MAX_BYTES and OMH_ARENA_MAX",
				(int)(name_length < 60 ? name_length : 60), variable);
	if (length == VALUE_MAX)
		return omh_set_error(-EINVAL, "%s is longer than %d characters", settings[i].name,
				     VALUE_MAX - 1);
	if (!value.length || is_set[i])
		return 0; /* as getenv has it, the first of two counts */
	memcpy(values[i], value.start, value.length);
	values[i][value.length] = '\0';
	is_set[i] = true;
	if (settings[i].text)
		*settings[i].text = values[i];
	else if (settings[i].size)
		wrong = parse_size(values[i], settings[i].size);
	else
		wrong = parse_flag(values[i], settings[i].flag);
	return wrong ? omh_set_error(-EINVAL, "%s=%.60s: %s", settings[i].name, values[i], wrong)
		     : 0;
}

int omh_settings_read(char *const *environment)
{
	memset(is_set, 0, sizeof(is_set));
	omh_settings.memory = omh_settings.trace = "";
	omh_settings.max_regions = (size_t)1 << 17;
	omh_settings.max_bytes = omh_os_physical_memory() / 2;
	omh_settings.arena_max = (size_t)1 << 30;
	omh_settings.strict = false;
	for (; environment && *environment; environment++) {
		const int error = strncmp(*environment, PREFIX, strlen(PREFIX))
					  ? 0
					  : read_variable(*environment);

		if (error)
			return error;
	}
	return 0;
}

bool omh_strict_mode(void)
{
	return omh_settings.strict;
}

int omh_setting_read(size_t index, struct omh_setting_info *info)
{
	static char numbers[COUNT(settings)][24];
	const struct setting *setting;
	struct omh_setting_info ours;
	const int error = omh_enter(__func__);

	if (error)
		return error;
	if (index >= COUNT(settings)) {
		omh_unlock();
		return omh_set_error(-ENOENT, "%s: there is no setting %zu", __func__, index);
	}
	setting = &settings[index];
	ours = (struct omh_setting_info){ .name = setting->name,
					  .help = setting->help,
					  .source = is_set[index] ? "environment" : "default" };
	if (setting->size) {
		char number[sizeof(numbers[0])] = "";

		/* Another thread may be reading it, so it is rewritten only if it has changed. */
		snprintf(number, sizeof(number), "%zu", *setting->size);
		if (strcmp(number, numbers[index]) != 0)
			memcpy(numbers[index], number, sizeof(number));
		ours.value = numbers[index];
	} else {
		ours.value = setting->text ? *setting->text : *setting->flag ? "on" : "off";
	}
	omh_unlock();
	return omh_struct_write(info, &ours, sizeof(ours), "omh_setting_info");
}
