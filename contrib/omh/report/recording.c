/* The one pass over a trace's text. Its events go to disk, so memory does not grow with them. */
#include "recording.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "contrib/omh/tool.h"
#include "opal_memhooks.h"

#define FRAMES_MAX 16
#define UNSEEN_MAX 12
/* Release 0.1 recorded a datatype from its first byte to its last, even from heap to stack. */
#define WIDEST_BUFFER (UINT64_C(1) << 40)

static void add_frame(struct recording *recording, const struct reader_note *note)
{
	json_t *frames;
	char site[8];

	recording->by_malloc[note->site] = note->site && note->flags & READER_BY_MALLOC;
	recording->has_malloc_site |= recording->by_malloc[note->site];
	snprintf(site, sizeof(site), "%u", note->site);
	if (!(frames = json_object_get(recording->frames, site)))
		json_object_set_new(recording->frames, site, frames = json_array());
	/* The path is bytes, and goes nowhere but to the file system. */
	if (*note->text && json_array_size(frames) < FRAMES_MAX)
		json_array_append_new(frames, json_pack("{so so so sb}", "path",
							json_string_nocheck(note->text), "offset",
							tool_integer(note->offset), "modified",
							tool_integer(note->modified), "in_program",
							note->flags & READER_IN_PROGRAM));
}

static void noted(void *context, const struct reader_note *note)
{
	struct recording *recording = context;
	const char *equals = strchr(note->text, '=');

	recording->saw_mpi |= note->kind == READER_THRESHOLD;
	if (note->kind == READER_FRAME)
		add_frame(recording, note);
	else if (note->kind == READER_THRESHOLD)
		recording->threshold = note->size;
	else if (note->kind == READER_UNSEEN && json_object_size(recording->unseen) < UNSEEN_MAX)
		json_object_set_new_nocheck(recording->unseen, note->text, json_true());
	else if (note->kind == READER_USAGE)
		recording->usage =
			(struct advice_usage){ note->cpu_us, note->churn_us, note->churn_bytes,
					       note->peak_bytes, note->room_bytes };
	else if (note->kind == READER_SETTING && equals)
		json_object_set_new(recording->settings,
				    strndupa(note->text, (size_t)(equals - note->text)),
				    tool_string(equals + 1));
}

/* Counts the event, and says whether a replay needs it. */
static bool count(struct recording *recording, const struct reader_event *event, uint64_t min_size)
{
	recording->events++;
	recording->kinds[event->kind]++;
	switch (event->kind) {
	case OMH_TRACE_BUFFER:
	case OMH_TRACE_HIT:
	case OMH_TRACE_MISS:
		if (event->kind == OMH_TRACE_BUFFER && event->length < min_size) {
			recording->small++;
			return false;
		}
		if (event->length > WIDEST_BUFFER) {
			recording->sparse++;
			return false;
		}
		recording->requests++;
		recording->smallest = MIN(recording->smallest, event->length);
		recording->largest = MAX(recording->largest, event->length);
		return true;
	case OMH_TRACE_RELEASE:
		recording->blind |= (event->detail & OMH_EVENT_SUPPORT_LOST) != 0;
		return event->detail & OMH_EVENT_SUPPORT_LOST ||
		       (recording->requests && !(event->detail & OMH_EVENT_MALLOC));
	default:
		return event->kind == OMH_TRACE_REGISTER || event->kind == OMH_TRACE_DEREGISTER;
	}
}

int recording_read(struct recording *recording, uint64_t min_size,
		   void (*progress)(const struct reader *reader))
{
	struct reader *reader = &recording->reader;
	struct reader_event event = { 0 };
	int result = 0;

	recording->smallest = UINT64_MAX;
	recording->frames = json_object();
	recording->settings = json_object();
	recording->unseen = json_object();
	recording->steps = tmpfile();
	reader->noted = noted;
	reader->context = recording;
	while (recording->steps && (result = reader_next(reader, &event)) > 0) {
		if (count(recording, &event, min_size) &&
		    !fwrite_unlocked(&event, sizeof(event), 1, recording->steps))
			break;
		if (progress && recording->events % 16384 == 0)
			progress(reader);
	}
	recording->small += reader->counts[READER_SMALL];
	if (!recording->steps || result > 0 || fflush(recording->steps)) {
		snprintf(reader->error, sizeof(reader->error),
			 "%s: cannot keep its events in " P_tmpdir ": %s", reader->name,
			 strerror(errno));
		result = -1;
	}
	reader_close(reader);
	return result;
}

void recording_free(struct recording *recording)
{
	if (recording->steps)
		fclose(recording->steps);
	json_decref(recording->frames);
	json_decref(recording->settings);
	json_decref(recording->unseen);
	free(recording);
}
