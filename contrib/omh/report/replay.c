/* Drives a simulated cache with another process's addresses. Its registrar only counts. */
#include "replay.h"

#include <stdlib.h>
#include <sys/param.h>
#include <unistd.h>

#include "contrib/omh/tool.h"
#include "private.h"

/* Addresses lose their tag, and move up by the largest page, since a cache refuses NULL. */
#define ADDRESS_MASK ((UINT64_C(1) << 56) - 1)
#define ORIGIN (UINT64_C(1) << 30)

struct player {
	struct omh_cache *cache; /* NULL while nothing is cached */
	struct witness *witness;
	struct tally tally;
	uint64_t page_size; /* the trace's */
	uint64_t unit;	    /* the bytes of ours that stand for such a page */

	struct reader_event event; /* being played */
	struct pages pages;	   /* of that event */
	enum ending why;	   /* of what ends now */
	const struct region *born; /* in this event */
};

int replay_prepare(void)
{
	static char off[] = "OMH_MEMORY=off";
	char **const users = environ, *ours[] = { off, NULL };
	int error;

	environ = ours;
	error = omh_init();
	environ = users;
	return error ? tool_fail(EXIT_FAILURE, "%s", omh_last_error()) : 0;
}

/* ---- The registrar ---- */

static struct region *begin_region(struct player *player, struct pages pages)
{
	struct region *region;

	player->tally.registrations++;
	player->tally.bytes += (double)(pages_count(pages) * player->page_size);
	if (!player->witness)
		return NULL;
	region = tool_allocate(1, sizeof(*region));
	region->pages = pages;
	region->born_ns = player->event.ns;
	region->born_site = player->event.site;
	region->asked_bytes = player->event.length;
	player->born = region;
	player->witness->regions++;
	player->witness->pinned_bytes += pages_count(pages) * player->page_size;
	return region;
}

static int reg(void *context, void *addr, size_t length, unsigned access, void **key)
{
	struct player *player = context;
	const uint64_t first = ((uintptr_t)addr - ORIGIN) / player->unit;

	(void)access;
	*key = begin_region(player, (struct pages){ first, first + length / player->unit - 1 });
	return 0;
}

static void dereg(void *context, void *key)
{
	struct player *player = context;
	struct region *region = key;
	const struct pages new = player->born ? player->born->pages : player->pages;

	if (!region)
		return;
	region->ended_ns = player->event.ns;
	region->by = player->pages;
	region->why = player->why;
	if (region == player->born) {
		region->why = ENDING_UNCACHED;
		player->born = NULL;
	} else if (player->why == ENDING_RELEASED || player->why == ENDING_PRECAUTION) {
		region->ended_site = player->event.site;
	} else if (player->why == ENDING_MERGED &&
		   (region->pages.last < new.first || region->pages.first > new.last)) {
		region->why = ENDING_EVICTED;
	}
	player->witness->regions--;
	player->witness->pinned_bytes -= pages_count(region->pages) * player->page_size;
	player->witness->ended(player->witness, region);
	free(region);
}

/* ---- The events ---- */

static void *address_of(const struct player *player)
{
	return (void *)(ORIGIN + player->pages.first * player->unit);
}

static size_t length_of(const struct player *player)
{
	return pages_count(player->pages) * player->unit;
}

/* Whether it missed. */
static bool request(struct player *player)
{
	const uint64_t before = player->tally.registrations;
	struct omh_ref *ref;

	player->why = ENDING_MERGED;
	if (!player->cache ||
	    omh_cache_get(player->cache, address_of(player), length_of(player), 0, &ref)) {
		dereg(player, begin_region(player, player->pages));
		return true;
	}
	if (player->tally.registrations == before) {
		player->tally.hits++;
		if (player->witness)
			((struct region *)omh_ref_key(ref))->hits++;
	}
	omh_cache_put(player->cache, ref);
	return player->tally.registrations != before;
}

static void close_cache(struct player *player, enum ending why)
{
	player->why = why;
	if (player->cache)
		omh_cache_destroy(player->cache);
	player->cache = NULL;
}

static void release(struct player *player)
{
	player->why =
		player->event.detail & OMH_EVENT_PRECAUTION ? ENDING_PRECAUTION : ENDING_RELEASED;
	/* As in the library: where releases cannot be seen, nothing is cached. */
	if (player->event.detail & OMH_EVENT_SUPPORT_LOST)
		close_cache(player, ENDING_PRECAUTION);
	else if (player->cache)
		omh_cache_invalidate(player->cache, address_of(player), length_of(player));
}

static void play(struct player *player, const struct recording *recording, struct scenario scenario)
{
	const struct reader_event *event = &player->event;
	const uint64_t start = event->start & ADDRESS_MASK;
	const uint64_t last = start + MIN(event->length - 1, ADDRESS_MASK - start);
	bool missed = false;

	player->pages = (struct pages){ start / player->page_size, last / player->page_size };
	if (event->kind == OMH_TRACE_RELEASE) {
		if (!scenario.malloc_keeps || !recording->by_malloc[event->site])
			release(player);
	} else if (event->kind != OMH_TRACE_REGISTER && event->kind != OMH_TRACE_DEREGISTER) {
		missed = request(player);
	}
	/* The cache may put deregistration off, and each ending belongs to its event. */
	if (player->cache && (missed || event->kind == OMH_TRACE_RELEASE))
		omh_cache_progress(player->cache);
	player->born = NULL;
	if (player->witness)
		player->witness->stepped(player->witness, event, missed);
}

static void open_cache(struct player *player, struct scenario scenario)
{
	const uint64_t scale = player->unit / player->page_size;
	const struct omh_registrar registrar = { .size = sizeof(registrar),
						 .reg = reg,
						 .dereg = dereg,
						 .context = player,
						 .alignment = player->unit };
	const struct omh_cache_attr attr = {
		.size = sizeof(attr),
		.registrar = &registrar,
		.max_regions = scenario.max_regions,
		.max_bytes = scenario.max_bytes && scenario.max_bytes < SIZE_MAX / scale
				     ? scenario.max_bytes * scale
				     : SIZE_MAX,
		.flags = OMH_CACHE_SIMULATED,
	};

	if (omh_cache_create(&attr, &player->cache))
		exit(tool_fail(EXIT_FAILURE, "%s", omh_last_error()));
}

struct tally replay(const struct recording *recording, struct scenario scenario,
		    struct witness *witness)
{
	const uint64_t page_size = recording->reader.process.page_size;
	struct player player = { .witness = witness,
				 .page_size = page_size,
				 .unit = MAX(page_size, (uint64_t)sysconf(_SC_PAGESIZE)) };

	if (!scenario.has_no_cache)
		open_cache(&player, scenario);
	if (fseek(recording->steps, 0, SEEK_SET))
		exit(tool_fail(EXIT_FAILURE, "cannot rewind a temporary file"));
	while (fread_unlocked(&player.event, sizeof(player.event), 1, recording->steps))
		play(&player, recording, scenario);
	if (ferror(recording->steps))
		exit(tool_fail(EXIT_FAILURE, "cannot read a temporary file"));
	player.event.ns = recording->reader.ns;
	close_cache(&player, ENDING_KEPT);
	return player.tally;
}

double replay_seconds(struct tally tally, struct prices prices)
{
	return (double)tally.registrations * prices.base_us * 1e-6 +
	       tally.bytes * prices.byte_ns * 1e-9;
}
