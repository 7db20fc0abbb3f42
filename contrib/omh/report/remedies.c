/* What malloc, UCX, libfabric and Open MPI can be told, and what each would change in a replay. */
#include "remedies.h"

#include <inttypes.h>
#include <sys/param.h>

#include "base/text.h"
#include "contrib/omh/tool.h"

#define WORTH_PASTING 0.05     /* of the time before */
#define LIBFABRIC_REGIONS 1024 /* its default */
#define WHY_OFF " If that was to cure wrong results, run omh check first."

enum {
	MALLOC,
	UCX_CACHE,
	LIBFABRIC_CACHE,
	OMPI_CACHE,
	UCX_COPY, /* this and the rest are thresholds, of which the best is offered */
};

static uint64_t threshold_of(int remedy)
{
	return UINT64_C(16384) << (remedy - UCX_COPY);
}

static bool is_off(const struct recording *recording, const char *variable)
{
	bool on;

	return !omh_parse_flag(tool_text(recording->settings, variable), &on) && !on;
}

/* Words such as "inf" and "auto" count as unset. */
static uint64_t limit(const struct recording *recording, const char *variable, uint64_t unset)
{
	size_t value;

	return omh_parse_size(tool_text(recording->settings, variable), &value) ? unset : value;
}

static struct scenario limited(uint64_t regions, uint64_t bytes)
{
	return (struct scenario){ .has_no_cache = !regions || !bytes,
				  .max_regions = regions == UINT64_MAX ? 0 : regions,
				  .max_bytes = bytes };
}

/* The runtime's cache, as the traced environment left it. */
static struct scenario as_set(int remedy, const struct recording *recording)
{
	if (remedy == LIBFABRIC_CACHE)
		return limited(limit(recording, "FI_MR_CACHE_MAX_COUNT", LIBFABRIC_REGIONS),
			       limit(recording, "FI_MR_CACHE_MAX_SIZE", UINT64_MAX));
	if (remedy == UCX_CACHE && !is_off(recording, "UCX_RCACHE_ENABLE"))
		return limited(limit(recording, "UCX_RCACHE_MAX_REGIONS", UINT64_MAX),
			       limit(recording, "UCX_RCACHE_MAX_SIZE", UINT64_MAX));
	return (struct scenario){ .has_no_cache =
					  remedy == UCX_CACHE ||
					  (remedy == OMPI_CACHE &&
					   is_off(recording, "OMPI_MCA_mpi_leave_pinned")) };
}

static bool binds(struct scenario scenario, const struct story *story)
{
	return scenario.has_no_cache ||
	       (scenario.max_regions && scenario.max_regions < story->peak_regions) ||
	       (scenario.max_bytes && scenario.max_bytes < story->peak_bytes);
}

static void add_tally(struct tally *sum, struct tally tally)
{
	sum->registrations += tally.registrations;
	sum->bytes += tally.bytes;
	sum->copied_bytes += tally.copied_bytes;
}

void remedies_add(struct remedies *remedies, const struct recording *recording,
		  const struct story *story)
{
	const bool malloc_is_told =
		limit(recording, "MALLOC_MMAP_MAX_", 1) == 0 &&
		*tool_text(recording->settings, "MALLOC_TRIM_THRESHOLD_") == '-';

	for (int i = 0; i < REMEDIES; i++) {
		const struct scenario before = as_set(i, recording), after = {
			.malloc_keeps =
				i == MALLOC && recording->has_malloc_site && !malloc_is_told,
			.copy_under = i >= UCX_COPY ? threshold_of(i) : 0,
		};

		add_tally(&remedies->before[i],
			  binds(before, story) ? replay(recording, before, NULL) : story->tally);
		add_tally(&remedies->after[i],
			  after.malloc_keeps || after.copy_under > recording->smallest
				  ? replay(recording, after, NULL)
				  : story->tally);
	}
	remedies->peak_regions = MAX(remedies->peak_regions, story->peak_regions);
	remedies->peak_bytes = MAX(remedies->peak_bytes, story->peak_bytes);
}

/* A power of two with room to spare, since the next run may need a little more. */
static uint64_t ample(uint64_t peak, uint64_t least)
{
	while (least < 2 * peak && least <= INT64_MAX / 2)
		least *= 2;
	return least;
}

static json_t *describe(const struct remedies *remedies, int remedy)
{
	static const char format[] = "{ss ss so}";

	if (remedy == MALLOC)
		return json_pack(
			format, "for", "malloc", "summary",
			"Have malloc keep freed memory. The process stays at its largest, and a block may still move.",
			"line", json_string("export MALLOC_MMAP_MAX_=0 MALLOC_TRIM_THRESHOLD_=-1"));
	if (remedy == UCX_CACHE)
		return json_pack(
			format, "for", "UCX", "summary",
			"On UCX, undo the settings that cut its cache down." WHY_OFF, "line",
			json_string(
				"unset UCX_RCACHE_ENABLE UCX_RCACHE_MAX_REGIONS UCX_RCACHE_MAX_SIZE"));
	if (remedy == LIBFABRIC_CACHE)
		return json_pack(format, "for", "libfabric", "summary",
				 "On libfabric, give its cache room for every buffer.", "line",
				 json_sprintf("export FI_MR_CACHE_MAX_COUNT=%" PRIu64
					      " FI_MR_CACHE_MAX_SIZE=%" PRIu64,
					      ample(remedies->peak_regions, LIBFABRIC_REGIONS),
					      ample(remedies->peak_bytes, UINT64_C(1) << 30)));
	if (remedy == OMPI_CACHE)
		return json_pack(format, "for", "Open MPI", "summary",
				 "In Open MPI, undo the setting that turns its cache off." WHY_OFF,
				 "line", json_string("export OMPI_MCA_mpi_leave_pinned=1"));
	return json_pack(
		format, "for", "UCX", "summary",
		"On UCX, copy shorter messages, which costs less than registering them.", "line",
		json_sprintf("export UCX_RNDV_THRESH=%" PRIu64 " UCX_ZCOPY_THRESH=%" PRIu64,
			     threshold_of(remedy), threshold_of(remedy)));
}

static double gain(const struct remedies *remedies, int remedy, struct prices prices)
{
	return replay_seconds(remedies->before[remedy], prices) -
	       replay_seconds(remedies->after[remedy], prices);
}

static double best_first(const json_t *remedy)
{
	return -tool_number(remedy, "saved_seconds");
}

json_t *remedies_json(const struct remedies *remedies, struct prices prices, unsigned processes)
{
	json_t *list = json_array();
	int threshold = UCX_COPY;

	for (int i = UCX_COPY; i < REMEDIES; i++)
		if (gain(remedies, i, prices) > gain(remedies, threshold, prices))
			threshold = i;
	for (int i = 0; i < REMEDIES; i++) {
		json_t *remedy;

		if ((i >= UCX_COPY && i != threshold) ||
		    gain(remedies, i, prices) <=
			    WORTH_PASTING * replay_seconds(remedies->before[i], prices))
			continue;
		remedy = describe(remedies, i);
		json_object_update_new(
			remedy,
			json_pack("{so so sf}", "registrations_before",
				  tool_integer(remedies->before[i].registrations), "registrations",
				  tool_integer(remedies->after[i].registrations), "saved_seconds",
				  gain(remedies, i, prices) / processes));
		json_array_append_new(list, remedy);
	}
	tool_sort(list, best_first);
	return list;
}
