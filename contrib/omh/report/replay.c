#include "replay.h"

#include <sys/param.h>

#include "contrib/omh/tool.h"
#include "opal_memhooks.h"

static const struct pages everything = { 0, UINT64_MAX - 1 };

static void region_ended(void *context, const struct region *region, enum ending why,
			 struct pages by)
{
	struct replay *replay = context;

	replay->endings[why]++;
	picture_add(&replay->picture, region, replay->ns, why, by);
}

struct replay *replay_begin(uint64_t min_size, uint64_t page_size)
{
	struct replay *replay = tool_allocate(1, sizeof(*replay));

	replay->min_size = min_size;
	replay->page_size = page_size;
	model_init(&replay->unlimited, UINT64_MAX / page_size, NULL);
	replay->unlimited.ended = region_ended;
	replay->unlimited.context = replay;
	return replay;
}

static void request(struct replay *replay, const struct reader_event *event, struct pages pages)
{
	struct bin *bin = timeline_at(&replay->timeline, event->ns);
	enum outcome outcome;

	for (; replay->split < SIZES; replay->split++) {
		uint64_t limit = size_at(replay->split) / replay->page_size;

		if (replay->blind || replay->unlimited.pinned + pages_count(pages) <= limit)
			break;
		model_init(&replay->sized[replay->split], limit, &replay->unlimited);
	}
	for (int i = 0; i < replay->split; i++)
		model_request(&replay->sized[i], pages, event->ns);
	outcome = model_request(&replay->unlimited, pages, event->ns);
	if (outcome == OUTCOME_HIT) {
		bin->hits++;
		return;
	}
	bin->misses++;
	if (!replay->blind)
		repeats_add(&replay->repeats, event->start, event->length, outcome == OUTCOME_GREW);
}

static void release(struct replay *replay, struct pages pages, enum ending why)
{
	for (int i = 0; i < replay->split; i++)
		model_release(&replay->sized[i], pages, why);
	model_release(&replay->unlimited, pages, why);
}

/* As in the library: where releases cannot be seen, nothing is cached. */
static void go_blind(struct replay *replay)
{
	release(replay, everything, ENDING_PRECAUTION);
	replay->blind = true;
	replay->unlimited.limit = 0;
	for (int i = 0; i < replay->split; i++)
		replay->sized[i].limit = 0;
}

void replay_event(struct replay *replay, const struct reader_event *event)
{
	struct pages pages = { event->start / replay->page_size,
			       (event->start + event->length - 1) / replay->page_size };
	uint64_t pinned;

	replay->ns = event->ns;
	replay->events++;
	replay->kinds[event->kind]++;
	switch (event->kind) {
	case OMH_TRACE_BUFFER:
	case OMH_TRACE_HIT:
	case OMH_TRACE_MISS:
		if (event->kind == OMH_TRACE_BUFFER && event->length < replay->min_size)
			replay->small++;
		else
			request(replay, event, pages);
		break;
	case OMH_TRACE_RELEASE:
		if (event->detail & OMH_EVENT_SUPPORT_LOST)
			go_blind(replay);
		else if (!(event->detail & OMH_EVENT_MALLOC))
			release(replay, pages,
				event->detail & OMH_EVENT_PRECAUTION ? ENDING_PRECAUTION
								     : ENDING_RELEASED);
		break;
	case OMH_TRACE_REGISTER:
		replay->recorded_bytes += MIN(event->length, UINT64_MAX - replay->recorded_bytes);
		break;
	case OMH_TRACE_DEREGISTER: /* its register record may have been dropped */
		replay->recorded_bytes -= MIN(event->length, replay->recorded_bytes);
		break;
	default:
		return;
	}
	pinned = replay->unlimited.pinned * replay->page_size;
	replay->peak_bytes = MAX(replay->peak_bytes, pinned);
	replay->peak_regions = MAX(replay->peak_regions, replay->unlimited.regions);
	replay->recorded_peak = MAX(replay->recorded_peak, replay->recorded_bytes);
	timeline_set(&replay->timeline, event->ns, pinned, replay->recorded_bytes);
}

void replay_end(struct replay *replay, uint64_t ns)
{
	replay->ns = ns;
	timeline_at(&replay->timeline, ns);
	release(replay, everything, ENDING_KEPT);
	for (int i = replay->split; i < SIZES; i++)
		replay->sized[i].tally = replay->unlimited.tally;
}
