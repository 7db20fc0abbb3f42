/* The one remedy is omh protect --keep-memory, which is judged as the closing line judges it. */
#include "remedies.h"

#include <search.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "components/bridge/job/advice.h"
#include "contrib/omh/tool.h"

struct host {
	char name[sizeof(((struct reader_process *)0)->host)]; /* first, so that strcmp compares */
	struct advice_usage usage;
	struct host *next;
};

static int by_name(const void *left, const void *right)
{
	return strcmp(left, right);
}

static struct host *find_host(struct remedies *remedies, const char *name)
{
	struct host **node = tfind(name, &remedies->hosts, by_name), *host;

	if (node)
		return *node;
	host = tool_allocate(1, sizeof(*host));
	snprintf(host->name, sizeof(host->name), "%s", name);
	host->next = remedies->first_host;
	if (!tsearch(host, &remedies->hosts, by_name))
		exit(tool_fail(EXIT_FAILURE, "out of memory"));
	return remedies->first_host = host;
}

void remedies_add(struct remedies *remedies, const struct recording *recording,
		  const struct story *story)
{
	const struct scenario kept = { .malloc_keeps = true };

	remedies->registrations_before += story->tally.registrations;
	remedies->registrations += recording->has_malloc_site && recording->usage.churn_us
					   ? replay(recording, kept, NULL).registrations
					   : story->tally.registrations;
	if (!recording->usage.cpu_us)
		return;
	advice_add(&find_host(remedies, recording->reader.process.host)->usage, &recording->usage);
	remedies->processes++;
	remedies->cpu_us += (double)recording->usage.cpu_us;
	remedies->churn_us += (double)MIN(recording->usage.churn_us, recording->usage.cpu_us);
}

json_t *remedies_finish(struct remedies *remedies)
{
	json_t *list = json_array();
	struct advice best = { 0 }, advice;
	unsigned declined = 0; /* the largest share of a host that is advised against it */

	for (const struct host *host = remedies->first_host; host; host = host->next) {
		advice_reach(&advice, &host->usage);
		if (advice.keep_memory && advice.percent > best.percent)
			best = advice;
		else if (!advice.keep_memory && advice.percent > declined)
			declined = advice.percent;
	}
	tdestroy(remedies->hosts, free);
	/* The option is the whole job's, and a host that churns as much may have no room for it. */
	if (best.keep_memory && 2 * declined < best.percent)
		json_array_append_new(
			list,
			json_pack("{ss so ss so so sf}", "for", "malloc", "summary",
				  json_sprintf("%s.", best.text), "line",
				  "omh protect --keep-memory --", "registrations_before",
				  tool_integer(remedies->registrations_before), "registrations",
				  tool_integer(remedies->registrations), "saved_seconds",
				  remedies->churn_us / 1e6 / remedies->processes));
	return list;
}
