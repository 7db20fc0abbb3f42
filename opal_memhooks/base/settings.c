/* The one reader of the settings. Under the life-cycle lock. */
#include "base/settings.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "base/error.h"
#include "base/lock.h"
#include "base/os.h"
#include "base/pin_budget.h"
#include "base/text.h"

#define VALUE_MAX 4096
#define STRAYS_MAX 16
#define NAME_MAX_LENGTH 63
#define COUNT(array) (sizeof(array) / sizeof((array)[0]))

extern char **environ; /* NOLINT(readability-redundant-declaration): only glibc declares it */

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
	{ "OMH_BACKENDS", "further memory components: files or folders, with colons between",
	  .text = &omh_settings.backends },
	{ "OMH_STRICT", "have the kernel watch for releases from the start",
	  .flag = &omh_settings.strict },
	{ "OMH_TRUST", "programs and libraries that you trust not to release memory unseen",
	  .text = &omh_settings.trust },
	{ "OMH_NO_SURVEY", "programs and libraries whose code must not be read or patched",
	  .text = &omh_settings.no_survey },
	{ "OMH_TRACE", "the file to record events in", .text = &omh_settings.trace },
	{ "OMH_MAX_REGIONS", "a cache's default limit on regions",
	  .size = &omh_settings.max_regions },
	{ "OMH_MAX_BYTES", "the bytes that the process's caches may pin",
	  .size = &omh_settings.max_bytes },
	{ "OMH_ARENA_MAX", "the limit on internal memory", .size = &omh_settings.arena_max },
	{ "OMH_PROTECT", "off runs a job as if omh protect or the module were not there",
	  .flag = &omh_settings.protect },
	{ "OMH_RECORD", "the folder in which each job leaves a record",
	  .text = &omh_settings.record },
	{ "OMH_KEEP_MEMORY", "make malloc keep freed memory in a protected job",
	  .flag = &omh_settings.keep_memory },
	{ "OMH_VERBS_CACHE", "add a cache beneath verbs to a protected job",
	  .flag = &omh_settings.verbs_cache },
	{ "OPAL_MEMHOOKS_VERBS_REMOTE", "let the cache beneath verbs keep remote rights too",
	  .flag = &omh_settings.verbs_remote },
	{ "OPAL_MEMHOOKS_QUIET", "print a job's closing line only if it was not protected",
	  .flag = &omh_settings.quiet },
	{ "OPAL_MEMHOOKS_REQUIRE", "stop a job that cannot be protected",
	  .flag = &omh_settings.require },
	{ "OPAL_MEMHOOKS_REPORT", "have each process print its counts as it ends",
	  .flag = &omh_settings.report },
};

static char values[COUNT(settings)][VALUE_MAX];
static bool is_set[COUNT(settings)];

/* Variables that are somebody else's, such as a module file's OMH_HOME. */
static struct {
	char name[NAME_MAX_LENGTH + 1], value[NAME_MAX_LENGTH + 1];
} strays[STRAYS_MAX];
static size_t stray_count;

/* A demand for protection that is mistyped is still a demand. */
static void keep_demand(const struct setting *setting)
{
	omh_settings.require |= setting->flag == &omh_settings.require;
}

/* The setting that a name is a slip for, under either prefix. Of several, the nearest in length. */
static const struct setting *lookalike(struct omh_text name)
{
	const struct omh_text stem = omh_setting_stem(name.start);
	const struct setting *best = NULL;
	size_t best_gap = SIZE_MAX;

	for (size_t i = 0; i < COUNT(settings); i++) {
		const char *const real = omh_setting_stem(settings[i].name).start;
		const size_t length = strlen(real);
		const size_t gap =
			length > stem.length ? length - stem.length : stem.length - length;

		if (gap < best_gap && omh_text_resembles(stem, real)) {
			best = &settings[i];
			best_gap = gap;
		}
	}
	return best;
}

static int read_stray(struct omh_text name, const char *value)
{
	const int shown = (int)(name.length < NAME_MAX_LENGTH ? name.length : NAME_MAX_LENGTH);
	const struct setting *const meant = lookalike(name);

	if (meant) {
		keep_demand(meant);
		return omh_set_error(
			-EINVAL,
			"%.*s is not a setting, but it looks like %s: correct it or unset it",
			shown, name.start, meant->name);
	}
	/* The long prefix is also that of what our commands pass to their preloads. */
	if (stray_count == STRAYS_MAX || strncmp(name.start, "OMH_", strlen("OMH_")) != 0)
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
	if (!wrong)
		return 0;
	keep_demand(&settings[i]);
	return omh_set_error(-EINVAL, "%s=%.60s: %s", settings[i].name, values[i], wrong);
}

/* A bad variable does not hide the others. */
int omh_settings_read(char *const *environment)
{
	int error = 0;

	memset(is_set, 0, sizeof(is_set));
	stray_count = 0;
	omh_settings = (struct omh_settings){ .max_regions = (size_t)1 << 17,
					      .arena_max = (size_t)1 << 30,
					      .protect = true };
	for (size_t i = 0; i < COUNT(settings); i++)
		if (settings[i].text)
			*settings[i].text = "";
	for (; environment && *environment; environment++)
		if (omh_setting_stem(*environment).start && read_variable(*environment))
			error = -EINVAL;
	return error;
}

int omh_settings_refresh(void)
{
	return omh_inits ? 0 : omh_settings_read(omh_os_is_privileged() ? NULL : environ);
}

int omh_settings_copy(struct omh_settings *copy)
{
	int error;

	omh_lock();
	error = omh_settings_refresh();
	*copy = omh_settings;
	omh_unlock();
	return error;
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
	setting = &settings[index];
	ours = (struct omh_setting_info){ .name = setting->name,
					  .help = setting->help,
					  .source = is_set[index] ? "environment" : "default" };
	if (setting->size) {
		char number[sizeof(numbers[0])] = "";

		/* Another thread may be reading it, so it is rewritten only if it has changed. */
		snprintf(number, sizeof(number), "%zu",
			 *setting->size ? *setting->size : omh_default_budget(0, 0).idle);
		if (strcmp(number, numbers[index]) != 0)
			memcpy(numbers[index], number, sizeof(number));
		ours.value = numbers[index];
	} else {
		ours.value = setting->text ? *setting->text : *setting->flag ? "on" : "off";
	}
	omh_unlock();
	return OMH_STRUCT_WRITE(info, &ours, omh_setting_info, source);
}
