/* Watches one replay, and keeps what the report tells of it. */
#include "story.h"

#include <search.h>
#include <stdlib.h>
#include <sys/param.h>

#include "contrib/omh/tool.h"
#include "opal_memhooks.h"

static uint64_t key_of(const struct group *group)
{
	return (uint64_t)group->why << 32 | (uint64_t)group->born_site << 16 | group->ended_site;
}

static int by_key(const void *left, const void *right)
{
	return (key_of(left) > key_of(right)) - (key_of(left) < key_of(right));
}

static struct group *find_group(struct story *story, struct group key)
{
	struct group **node = tfind(&key, &story->group_tree, by_key), *group;

	if (node)
		return *node;
	group = tool_allocate(1, sizeof(*group));
	*group = key;
	group->next = story->groups;
	story->groups = group;
	if (!tsearch(group, &story->group_tree, by_key))
		exit(tool_fail(EXIT_FAILURE, "out of memory"));
	return group;
}

static void ended(struct witness *witness, const struct region *region)
{
	struct story *story = (struct story *)witness;
	struct group *group = find_group(story, (struct group){ .born_site = region->born_site,
								.ended_site = region->ended_site,
								.why = region->why });

	group->tally.registrations++;
	group->tally.bytes += (double)(pages_count(region->pages) * story->page_size);
	group->grows |= group->largest && region->asked_bytes > group->largest;
	group->largest = MAX(group->largest, region->asked_bytes);
	story->grew |= region->why == ENDING_MERGED;
	story->endings[region->why]++;
	if (region->why != ENDING_UNCACHED)
		picture_add(&story->picture, region);
}

static void stepped(struct witness *witness, const struct reader_event *event, bool missed)
{
	struct story *story = (struct story *)witness;
	struct bin *bin = timeline_at(&story->timeline, event->ns);

	if (event->kind == OMH_TRACE_REGISTER)
		story->recorded_bytes += MIN(event->length, UINT64_MAX - story->recorded_bytes);
	else if (event->kind == OMH_TRACE_DEREGISTER) /* its register may have been dropped */
		story->recorded_bytes -= MIN(event->length, story->recorded_bytes);
	else if (event->kind == OMH_TRACE_RELEASE)
		story->blind |= (event->detail & OMH_EVENT_SUPPORT_LOST) != 0;
	else
		++*(missed ? &bin->misses : &bin->hits);
	if (missed && !story->blind)
		repeats_add(&story->repeats, event->start, event->length, story->grew);
	story->grew = false;
	story->peak_bytes = MAX(story->peak_bytes, witness->pinned_bytes);
	story->peak_regions = MAX(story->peak_regions, witness->regions);
	story->recorded_peak = MAX(story->recorded_peak, story->recorded_bytes);
	timeline_set(&story->timeline, event->ns, witness->pinned_bytes, story->recorded_bytes);
}

struct story *story_replay(const struct recording *recording)
{
	struct story *story = tool_allocate(1, sizeof(*story));

	story->witness = (struct witness){ .ended = ended, .stepped = stepped };
	story->page_size = recording->reader.process.page_size;
	story->tally = replay(recording, (struct scenario){ 0 }, &story->witness);
	timeline_at(&story->timeline, recording->reader.ns);
	return story;
}

void story_free(struct story *story)
{
	tdestroy(story->group_tree, free);
	free(story);
}
