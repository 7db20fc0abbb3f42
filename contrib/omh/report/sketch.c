/* The data behind the page's charts, and the table of repeats, each kept small as it grows. */
#include "sketch.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <sys/param.h>

#include "contrib/omh/tool.h"

static uint64_t scramble(uint64_t value)
{
	for (int round = 0; round < 2; round++) {
		value *= 0x9e3779b97f4a7c15u;
		value ^= value >> 32;
	}
	return value;
}

static void halve(struct timeline *timeline)
{
	for (size_t i = 0; i <= timeline->current / 2; i++) {
		struct bin a = timeline->bins[2 * i];
		struct bin b =
			2 * i < timeline->current ? timeline->bins[2 * i + 1] : (struct bin){ 0 };

		timeline->bins[i] =
			(struct bin){ a.hits + b.hits, a.misses + b.misses, MAX(a.pinned, b.pinned),
				      MAX(a.recorded, b.recorded) };
	}
	timeline->current /= 2;
	timeline->shift++;
}

struct bin *timeline_at(struct timeline *timeline, uint64_t ns)
{
	while (ns >> timeline->shift >= TIMELINE_BINS)
		halve(timeline);
	while (timeline->current < ns >> timeline->shift)
		timeline->bins[++timeline->current] =
			(struct bin){ 0, 0, timeline->pinned, timeline->recorded };
	return &timeline->bins[timeline->current];
}

void timeline_set(struct timeline *timeline, uint64_t ns, uint64_t pinned, uint64_t recorded)
{
	struct bin *bin = timeline_at(timeline, ns);

	timeline->pinned = pinned;
	timeline->recorded = recorded;
	bin->pinned = MAX(bin->pinned, pinned);
	bin->recorded = MAX(bin->recorded, recorded);
}

json_t *timeline_json(const struct timeline *timeline)
{
	json_t *bins = json_array();

	for (const struct bin *bin = timeline->bins; bin <= timeline->bins + timeline->current;
	     bin++)
		json_array_append_new(bins, json_pack("[oooo]", tool_integer(bin->hits),
						      tool_integer(bin->misses),
						      tool_integer(bin->pinned),
						      tool_integer(bin->recorded)));
	return json_pack("{sf so}", "step", ldexp(1e-9, (int)timeline->shift), "bins", bins);
}

static int by_priority(const void *left, const void *right)
{
	const struct shape *a = left, *b = right;

	return (a->priority < b->priority) - (a->priority > b->priority);
}

static void thin(struct picture *picture)
{
	if (picture->count <= PICTURE_REGIONS)
		return;
	qsort(picture->shapes, picture->count, sizeof(*picture->shapes), by_priority);
	picture->count = PICTURE_REGIONS;
	picture->threshold = picture->shapes[PICTURE_REGIONS].priority;
}

void picture_add(struct picture *picture, const struct region *region)
{
	double area = (double)pages_count(region->pages) *
		      (double)(region->ended_ns - region->born_ns + 1000);
	double priority = sqrt(area) / (double)(scramble(++picture->seen) | 1);

	if (priority <= picture->threshold)
		return;
	picture->shapes[picture->count++] = (struct shape){ priority, *region };
	if (picture->count == 2 * PICTURE_REGIONS)
		thin(picture);
}

json_t *picture_json(struct picture *picture)
{
	json_t *shapes = json_array();

	thin(picture);
	for (size_t i = 0; i < picture->count; i++) {
		const struct region *r = &picture->shapes[i].region;

		json_array_append_new(
			shapes,
			json_pack("[ooffoioo]", tool_integer(r->pages.first),
				  tool_integer(pages_count(r->pages)), (double)r->born_ns / 1e9,
				  (double)r->ended_ns / 1e9, tool_integer(r->hits), r->why,
				  tool_integer(r->by.first), tool_integer(pages_count(r->by))));
	}
	return shapes;
}

void repeats_add(struct repeats *repeats, uint64_t start, uint64_t length, bool grew)
{
	struct repeat *set = &repeats->entries[scramble(start) % REPEAT_SETS * REPEAT_WAYS],
		      *entry = set;

	for (int way = 0; way < REPEAT_WAYS && entry->start != start; way++)
		if (set[way].start == start || set[way].registrations < entry->registrations)
			entry = &set[way];
	if (entry->start != start) {
		repeats->forgot |= entry->registrations > 0;
		*entry = (struct repeat){ .start = start };
	}
	entry->length = MAX(entry->length, length);
	/* The first registration is not a repeat, whatever it overlapped. */
	entry->grew += grew && entry->registrations;
	entry->registrations++;
}

static int by_registrations(const void *left, const void *right)
{
	const struct repeat *a = left, *b = right;

	if (a->registrations != b->registrations)
		return a->registrations < b->registrations ? 1 : -1;
	return (a->start > b->start) - (a->start < b->start);
}

json_t *repeats_json(struct repeats *repeats)
{
	json_t *list = json_array();
	size_t count = 0;

	for (size_t i = 0; i < REPEAT_SETS * REPEAT_WAYS; i++)
		if (repeats->entries[i].registrations > 1)
			repeats->entries[count++] = repeats->entries[i];
	qsort(repeats->entries, count, sizeof(*repeats->entries), by_registrations);
	for (const struct repeat *r = repeats->entries; r < repeats->entries + MIN(count, 10); r++)
		json_array_append_new(list,
				      json_pack("{so so so so so}", "address",
						json_sprintf("0x%" PRIx64, r->start), "bytes",
						tool_integer(r->length), "registrations",
						tool_integer(r->registrations), "after_release",
						tool_integer(r->registrations - 1 - r->grew),
						"after_growth", tool_integer(r->grew)));
	return list;
}
