/* Finds what a trace lacks, and folds the same notice from many traces into one. */
#include "notices.h"

#include <inttypes.h>
#include <stdarg.h>

#include "contrib/omh/tool.h"

static void add(json_t *notices, const char *key, const char *file, const char *what)
{
	json_t *kind = json_object_get(notices, key);
	char text[8192];

	snprintf(text, sizeof(text), "%.4096s %s", file, what);
	if (kind)
		json_object_set_new(kind, "more", json_real(tool_number(kind, "more") + 1));
	else
		json_object_set_new_nocheck(notices, key,
					    json_pack("{so}", "text", tool_string(text)));
}

void notices_add(json_t *notices, const char *file, const char *format, ...)
{
	char what[4000];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(what, sizeof(what), format, arguments);
	va_end(arguments);
	add(notices, format, file, what);
}

static void add_unseen(json_t *notices, const struct recording *recording)
{
	char what[sizeof(((struct reader_note *)0)->text) + 64];
	const char *why;
	json_t *value;

	json_object_foreach(recording->unseen, why, value)
	{
		snprintf(what, sizeof(what), "does not show every MPI call: %s.", why);
		add(notices, what, recording->reader.name, what);
	}
}

void notices_add_recording(json_t *notices, const struct recording *recording, uint64_t min_size)
{
	const struct reader *reader = &recording->reader;
	const char *file = reader->name;

	if (!reader->complete)
		notices_add(
			notices, file,
			"is cut short (was the program killed?), and was read up to the cut at %s.",
			tool_seconds((double)reader->ns / 1e9).text);
	if (reader->counts[READER_DROPPED])
		notices_add(notices, file, "lacks records that the tracer dropped: %" PRIu64 ".",
			    reader->counts[READER_DROPPED]);
	if (reader->unknown)
		notices_add(notices, file,
			    "has records of kinds unknown to this omh, which were skipped: %" PRIu64
			    ".",
			    reader->unknown);
	if (recording->blind)
		notices_add(
			notices, file,
			"does not show every release, so no caching is modelled from that point (omh info says why).");
	add_unseen(notices, recording);
	if (recording->sparse)
		notices_add(
			notices, file,
			"has buffers that span over 1 TiB, which were taken for datatypes with gaps and left out: %" PRIu64
			".",
			recording->sparse);
	if (min_size < recording->threshold && reader->counts[READER_SMALL])
		notices_add(notices, file,
			    "only counts the buffers under %s: give omh run the same --min-size.",
			    tool_bytes((double)recording->threshold).text);
}

void notices_list(json_t *notices, json_t *list)
{
	const char *format;
	json_t *kind;

	json_object_foreach(notices, format, kind)
	{
		const double more = tool_number(kind, "more");

		json_array_append_new(list, more > 0
						    ? json_sprintf("%s Likewise %.0f more trace%s.",
								   tool_text(kind, "text"), more,
								   more > 1 ? "s" : "")
						    : json_string(tool_text(kind, "text")));
	}
}
