#include "cuts.h"

#include "base/text.h"
#include "contrib/omh/tool.h"

static const struct runtime {
	const char *name, *settings;
	const char *on, *max_regions, *max_bytes;
} runtimes[CUT_RUNTIMES] = {
	{ "UCX", "UCX_RCACHE_*", "UCX_RCACHE_ENABLE", "UCX_RCACHE_MAX_REGIONS",
	  "UCX_RCACHE_MAX_SIZE" },
	{ "libfabric", "FI_MR_CACHE_MAX_*", "", "FI_MR_CACHE_MAX_COUNT", "FI_MR_CACHE_MAX_SIZE" },
	{ "Open MPI", "OMPI_MCA_mpi_leave_pinned", "OMPI_MCA_mpi_leave_pinned", "", "" },
};

static bool is_off(const struct recording *recording, const char *variable)
{
	bool on = true;

	return !omh_parse_flag(tool_text(recording->settings, variable), &on) && !on;
}

/* Words such as "inf" and "auto" count as unset. */
static uint64_t limit(const struct recording *recording, const char *variable)
{
	size_t value;

	return omh_parse_size(tool_text(recording->settings, variable), &value) ? UINT64_MAX
										: value;
}

void cuts_add(struct cuts *cuts, const struct recording *recording, const struct story *story,
	      struct prices prices)
{
	for (size_t i = 0; i < CUT_RUNTIMES; i++) {
		const uint64_t regions = limit(recording, runtimes[i].max_regions);
		const uint64_t bytes = limit(recording, runtimes[i].max_bytes);
		const struct scenario as_set = {
			.has_no_cache = is_off(recording, runtimes[i].on) || !regions || !bytes,
			.max_regions = regions == UINT64_MAX ? 0 : regions,
			.max_bytes = bytes,
		};
		const bool binds = as_set.has_no_cache || regions < story->peak_regions ||
				   bytes < story->peak_bytes;

		cuts->bind[i] |= binds;
		cuts->seconds[i] += replay_seconds(
			binds ? replay(recording, as_set, NULL) : story->tally, prices);
	}
}

json_t *cuts_json(const struct cuts *cuts, unsigned processes)
{
	int worst = -1;

	for (int i = 0; i < CUT_RUNTIMES; i++)
		if (cuts->bind[i] && (worst < 0 || cuts->seconds[i] > cuts->seconds[worst]))
			worst = i;
	if (worst < 0)
		return json_null();
	return json_pack("{ss ss sf}", "runtime", runtimes[worst].name, "settings",
			 runtimes[worst].settings, "seconds", cuts->seconds[worst] / processes);
}
