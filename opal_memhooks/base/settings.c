#include "base/settings.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "base/error.h"
#include "base/lock.h"
#include "base/os.h"
#include "base/text.h"

#define PREFIX "OMH_"
#define VALUE_MAX 4096
#define COUNT(array) (sizeof(array) / sizeof((array)[0]))

struct omh_settings omh_settings;

/* Exactly one of text, size and flag is set. */
static const struct setting {
	const char *name, *help;
	const char **text;
	size_t *size;
	bool *flag;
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
		wrong = omh_parse_size(values[i], settings[i].size);
	else
		wrong = omh_parse_flag(values[i], settings[i].flag);
	if (!wrong && settings[i].size && !*settings[i].size)
		wrong = "it must be more than 0; OMH_MEMORY=none turns caching off";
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
	return OMH_STRUCT_WRITE(info, &ours, omh_setting_info, source);
}
