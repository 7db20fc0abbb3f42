#include "model.h"

#include <search.h>
#include <stdlib.h>

#include "contrib/omh/tool.h"

#define MERGE_FACTOR 4
#define FIXED_PAGES 64 /* what a registration costs besides its pages */

/* Regions never overlap, so this orders them, and a search finds one that overlaps its key. */
static int compare(const void *left, const void *right)
{
	const struct pages *a = left, *b = right;

	return a->last < b->first ? -1 : a->first > b->last;
}

static struct region *find(const struct model *model, struct pages pages)
{
	struct region **node = tfind(&pages, &model->tree, compare);

	return node ? *node : NULL;
}

static void add(struct model *model, struct pages pages, uint64_t ns, uint64_t credit)
{
	struct region *region = tool_allocate(1, sizeof(*region));

	region->pages = pages;
	region->born_ns = ns;
	region->credit = credit;
	TAILQ_INSERT_TAIL(&model->by_age, region, by_age);
	if (!tsearch(region, &model->tree, compare))
		exit(tool_fail(EXIT_FAILURE, "out of memory"));
	model->pinned += pages_count(pages);
	model->regions++;
}

static void drop(struct model *model, struct region *region, enum ending why, struct pages by)
{
	if (model->ended)
		model->ended(model->context, region, why, by);
	model->pinned -= pages_count(region->pages);
	model->regions--;
	TAILQ_REMOVE(&model->by_age, region, by_age);
	tdelete(region, &model->tree, compare);
	free(region);
}

void model_init(struct model *model, uint64_t limit, const struct model *like)
{
	const struct region *region;

	*model = (struct model){ .limit = limit };
	TAILQ_INIT(&model->by_age);
	if (!like)
		return;
	model->tally = like->tally;
	for (region = TAILQ_FIRST(&like->by_age); region; region = TAILQ_NEXT(region, by_age))
		add(model, region->pages, region->born_ns, region->credit);
}

static struct region *holder(const struct model *model, uint64_t page)
{
	return find(model, (struct pages){ page, page });
}

static void miss(struct model *model, struct pages pages, bool overlaps, uint64_t ns)
{
	struct region *low = overlaps ? holder(model, pages.first) : NULL;
	struct region *high = overlaps ? holder(model, pages.last) : NULL;
	struct pages merged = { low ? low->pages.first : pages.first,
				high ? high->pages.last : pages.last };
	uint64_t earned = MERGE_FACTOR * (pages_count(pages) + FIXED_PAGES);
	uint64_t credit = earned + (low ? low->credit : 0) + (high ? high->credit : 0);
	bool keep = pages_count(pages) <= model->limit;

	if ((!low && !high) || pages_count(merged) > model->limit) {
		merged = pages;
		credit = earned;
	} else if (pages_count(merged) <= credit) {
		credit -= pages_count(merged);
	} else {
		merged = pages;
		(low ? low : high)->credit += earned;
		keep = false;
	}
	model->tally.registrations++;
	model->tally.pages += (double)pages_count(merged);
	if (!keep)
		return;
	if (overlaps)
		model_release(model, pages, ENDING_MERGED);
	while (model->pinned + pages_count(merged) > model->limit ||
	       model->regions == MODEL_MAX_REGIONS)
		drop(model, TAILQ_FIRST(&model->by_age), ENDING_EVICTED, pages);
	add(model, merged, ns, credit);
}

enum outcome model_request(struct model *model, struct pages pages, uint64_t ns)
{
	struct region *region = pages_count(pages) <= model->limit ? find(model, pages) : NULL;

	if (!region || region->pages.first > pages.first || region->pages.last < pages.last) {
		miss(model, pages, region, ns);
		return region ? OUTCOME_GREW : OUTCOME_NEW;
	}
	TAILQ_REMOVE(&model->by_age, region, by_age);
	TAILQ_INSERT_TAIL(&model->by_age, region, by_age);
	region->hits++;
	model->tally.hits++;
	return OUTCOME_HIT;
}

void model_release(struct model *model, struct pages pages, enum ending why)
{
	for (struct region *region; (region = find(model, pages));)
		drop(model, region, why, pages);
}
