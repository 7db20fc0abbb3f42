/* The OMH_* variables, and the defaults that follow the machine. Under the life-cycle lock. */
#include "base/settings.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "base/lock.h"
#include "base/os.h"
#include "base/text.h"

#define PREFIX "OMH_"
#define VALUE_MAX 4096
#define STRAYS_MAX 16
#define NAME_MAX_LENGTH 63
#define COUNT(array) (sizeof(array) / sizeof((array)[0]))

struct omh_settings omh_settings;

/* Exactly one of text, size and flag is set. */
static const struct setting {
	const char *name, *help;
	const char **text;
	size_t *size;
	bool *flag;
} settings[] = {
	{ "OMH_MEMORY", "the memory components: a,b or ^a or none or off",
	  .text = &omh_settings.memory },
	{ "OMH_STRICT", "also see releases that bypass libc", .flag = &omh_settings.strict },
	{ "OMH_TRACE", "the file to record events in", .text = &omh_settings.trace },
	{ "OMH_MAX_REGIONS", "a cache's default limit on regions",
	  .size = &omh_settings.max_regions },
	{ "OMH_MAX_BYTES", "the bytes that the process's caches may pin",
	  .size = &omh_settings.max_bytes },
	{ "OMH_ARENA_MAX", "the limit on internal memory", .size = &omh_settings.arena_max },
};

static char values[COUNT(settings)][VALUE_MAX];
static bool is_set[COUNT(settings)];

/* Variables that are somebody else's, such as a module file's OMH_HOME. */
static struct {
	char name[NAME_MAX_LENGTH + 1], value[NAME_MAX_LENGTH + 1];
} strays[STRAYS_MAX];
static size_t stray_count;

static int read_stray(struct omh_text name, const char *value)
{
	const int shown = (int)(name.length < NAME_MAX_LENGTH ? name.length : NAME_MAX_LENGTH);
	const struct omh_text rest = { name.start + strlen(PREFIX), name.length - strlen(PREFIX) };

	/* A mistyped OMH_STRICT must not pass for the real one. */
	for (size_t i = 0; i < COUNT(settings); i++)
		if (omh_text_resembles(rest, settings[i].name + strlen(PREFIX)))
			return omh_set_error(
				-EINVAL,
				"%.*s is not a setting, but it looks like %s: correct it or unset it",
				shown, name.start, settings[i].name);
	if (stray_count == STRAYS_MAX)
		return 0;
	snprintf(strays[stray_count].name, sizeof(strays->name), "%.*s", shown, name.start);
	snprintf(strays[stray_count++].value, sizeof(strays->value), "%s", value);
	return 0;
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
			return read_stray((struct omh_text){ variable, name_length }, typed);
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
		wrong = "it must be more than 0; OMH_MEMORY=off turns caching off";
	return wrong ? omh_set_error(-EINVAL, "%s=%.60s: %s", settings[i].name, values[i], wrong)
		     : 0;
}

int omh_settings_read(char *const *environment)
{
	memset(is_set, 0, sizeof(is_set));
	omh_settings.memory = omh_settings.trace = "";
	omh_settings.max_regions = (size_t)1 << 17;
	omh_settings.max_bytes = 0;
	stray_count = 0;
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

/* The largest of a list such as Slurm's 4(x2),3, or the one number of another launcher. */
static size_t largest_in(const char *list)
{
	size_t largest = 0;

	for (; list && *list; list += strcspn(list, ",")) {
		const long ranks = strtol(list += *list == ',', NULL, 10);

		if (ranks > 0 && ranks <= 1 << 16 && (size_t)ranks > largest)
			largest = (size_t)ranks;
	}
	return largest;
}

static size_t ranks_on_node(void)
{
	static const char *const names[] = { "OMPI_COMM_WORLD_LOCAL_SIZE", "MPI_LOCALNRANKS",
					     "MV2_COMM_WORLD_LOCAL_SIZE", "PALS_LOCAL_SIZE",
					     "SLURM_STEP_TASKS_PER_NODE" };
	size_t ranks = 0;

	for (size_t i = 0; i < COUNT(names) && !ranks; i++)
		ranks = largest_in(getenv(names[i]));
	return ranks ? ranks : 1;
}

static size_t smaller(size_t a, size_t b)
{
	return a < b ? a : b;
}

/*
 * Pinned pages that the program has freed still count against its control group, which kills where
 * the machine would page, so the cache takes less of that. The rest of the locked-memory limit is
 * for queues, and for whoever else pins. io_uring counts that limit over all of a user's processes.
 */
size_t omh_settings_budget(void)
{
	if (!omh_settings.max_bytes) {
		const size_t memory =
			smaller(omh_os_physical_memory() / 2, omh_os_group_limit("") / 4);

		omh_settings.max_bytes =
			smaller(memory, omh_os_pin_limit() / 4 * 3) / ranks_on_node();
		omh_settings.max_bytes += !omh_settings.max_bytes;
	}
	return omh_settings.max_bytes;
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
	if (index >= COUNT(settings) + stray_count) {
		omh_unlock();
		return omh_set_error(-ENOENT, "%s: there is no setting %zu", __func__, index);
	}
	if (index >= COUNT(settings)) {
		ours = (struct omh_setting_info){ .name = strays[index - COUNT(settings)].name,
						  .value = strays[index - COUNT(settings)].value,
						  .help = "not a setting of this library",
						  .source = "ignored" };
		omh_unlock();
		return OMH_STRUCT_WRITE(info, &ours, omh_setting_info, source);
	}
	omh_settings_budget();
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
