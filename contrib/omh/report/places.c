/* Names the sites of each process, and joins the groups that different processes have in common. */
#include "places.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>

#include "contrib/omh/symbols.h"
#include "contrib/omh/tool.h"

#define PLACES_LISTED 20
#define CURE_IF_GROWING                                                                            \
	"Allocate the buffer once, at its largest, and send the longest message first."

/* test/tool/lines.sh applies each cure to a program. */
static const struct {
	const char *name, *cause, *cure;
} endings[ENDINGS] = {
	[ENDING_RELEASED] = { "released", "are released",
			      "Allocate the buffer once, and keep it between uses." },
	[ENDING_PRECAUTION] = { "precaution", "may have been released", NULL },
	[ENDING_MERGED] = { "merged", "outgrow what was registered",
			    "Send the longest message first." },
	[ENDING_EVICTED] = { "evicted", "are too many for a cache", NULL },
	[ENDING_KEPT] = { "kept", "stay in the cache", NULL },
	[ENDING_UNCACHED] = { "uncached", "cannot be cached while releases go unseen", NULL },
};

/* Lines from a file that was built again would be wrong ones. */
static bool is_as_traced(const json_t *frame)
{
	struct stat status;

	return !stat(tool_text(frame, "path"), &status) &&
	       (double)status.st_mtime == tool_number(frame, "modified");
}

/* A thousand ranks have the same frames, so answers are kept until omh ends. */
static json_t *look_up(const json_t *frame, const char **changed)
{
	static json_t *known;
	const char *path = tool_text(frame, "path");
	const uint64_t offset = (uint64_t)json_integer_value(json_object_get(frame, "offset"));
	const bool is_same = is_as_traced(frame);
	char key[sizeof(((struct reader_note *)0)->text) + 32];
	json_t *place;

	if (!is_same)
		*changed = path;
	snprintf(key, sizeof(key), "%d %" PRIx64 " %s", is_same, offset, path);
	known = known ? known : json_object();
	if (!(place = json_object_get(known, key))) {
		place = is_same ? symbols_place(path, offset) : symbols_bare_place(path, offset);
		json_object_set_new_nocheck(known, key, place);
	}
	return place;
}

static bool is_python(const json_t *place)
{
	return !strncmp(basename(tool_text(place, "module")), "python", 6);
}

/* Sets key to the innermost line of a site. If that is in a library, from_key gets the program's
 * own line that led there. */
static void set_lines(json_t *entry, const char *key, const char *from_key,
		      const struct recording *recording, uint16_t site, const char **changed)
{
	json_t *line = NULL, *from = NULL, *frame;
	char number[8];
	size_t i;

	snprintf(number, sizeof(number), "%u", site);
	json_array_foreach(site ? json_object_get(recording->frames, number) : NULL, i, frame)
	{
		const bool in_program = json_is_true(json_object_get(frame, "in_program"));
		json_t *place = !line || in_program ? look_up(frame, changed) : NULL;

		if (!place || symbols_is_system_header(tool_text(place, "file")))
			continue;
		/* A bare offset or an interpreter's line would only split one group in many. */
		if (line && json_object_get(place, "file") && !is_python(place))
			from = place;
		line = line ? line : place;
		if (in_program)
			break;
	}
	json_object_set(entry, key, line ? line : json_null());
	json_object_set(entry, from_key, from ? from : json_null());
}

static const char *line_text(const json_t *entry, const char *key)
{
	return tool_text(json_object_get(entry, key), "text");
}

static void add_integer(json_t *entry, const char *key, uint64_t value)
{
	json_object_set_new(entry, key, tool_integer((uint64_t)tool_number(entry, key) + value));
}

const char *places_add(json_t *places, const struct recording *recording, const struct story *story,
		       struct prices prices)
{
	json_t *counted = json_object();
	const char *changed = NULL;

	for (const struct group *group = story->groups; group; group = group->next) {
		const bool by_malloc = recording->by_malloc[group->ended_site];
		json_t *entry =
			json_pack("{ss ss ss? sb}", "ending", endings[group->why].name, "cause",
				  by_malloc ? "are freed" : endings[group->why].cause, "cure",
				  endings[group->why].cure, "by_malloc", by_malloc);
		json_t *name;
		const char *key;

		set_lines(entry, "sent", "sent_from", recording, group->born_site, &changed);
		set_lines(entry, "freed", "freed_from", recording, group->ended_site, &changed);
		name = json_sprintf("%d %d\n%s\n%s\n%s\n%s", group->why, by_malloc,
				    line_text(entry, "sent"), line_text(entry, "sent_from"),
				    line_text(entry, "freed"), line_text(entry, "freed_from"));
		key = json_string_value(name);
		if (json_object_get(places, key))
			json_decref(entry);
		else
			json_object_set_new(places, key, entry);
		entry = json_object_get(places, key);
		if (group->grows && group->why == ENDING_RELEASED)
			json_object_set_new(entry, "cure", json_string(CURE_IF_GROWING));
		add_integer(entry, "processes", !json_object_get(counted, key));
		add_integer(entry, "registrations", group->tally.registrations);
		json_object_set_new(entry, "largest_bytes",
				    tool_integer(MAX((uint64_t)tool_number(entry, "largest_bytes"),
						     group->largest)));
		json_object_set_new(entry, "seconds",
				    json_real(tool_number(entry, "seconds") +
					      replay_seconds(group->tally, prices)));
		json_object_set_new(counted, key, json_true());
		json_decref(name);
	}
	json_decref(counted);
	return changed;
}

static double dearest_first(const json_t *place)
{
	return -tool_number(place, "seconds");
}

json_t *places_json(json_t *places, unsigned processes, double worth_seconds)
{
	json_t *list = json_array(), *entry;
	const char *key;

	json_object_foreach(places, key, entry)
	{
		json_object_set_new(entry, "seconds",
				    json_real(tool_number(entry, "seconds") / processes));
		if (tool_number(entry, "seconds") < worth_seconds ||
		    tool_number(entry, "registrations") <= tool_number(entry, "processes"))
			json_object_set_new(entry, "cure", json_null());
		json_array_append(list, entry);
	}
	tool_sort(list, dearest_first);
	while (json_array_size(list) > PLACES_LISTED)
		json_array_remove(list, json_array_size(list) - 1);
	return list;
}
