/* Prints omh-transfer's table and verdict, once every round has ended. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "job.h"
#include "report.h"

struct quartiles {
	double lower, median, upper;
};

static int compare(const void *left, const void *right)
{
	double a = *(const double *)left, b = *(const double *)right;

	return (a > b) - (a < b);
}

/* Of the values, each over its divisor if there are divisors. */
static struct quartiles quartiles_of(const double *values, const double *divisors, size_t count)
{
	double *sorted = malloc(count * sizeof(*sorted));

	if (!sorted)
		job_fail("there is no memory for the report");
	for (size_t i = 0; i < count; i++)
		sorted[i] = divisors ? values[i] / divisors[i] : values[i];
	qsort(sorted, count, sizeof(*sorted), compare);
	struct quartiles result = { sorted[count / 4],
				    (sorted[(count - 1) / 2] + sorted[count / 2]) / 2,
				    sorted[count - 1 - count / 4] };

	free(sorted);
	return result;
}

static void print_table(const struct traffic *traffic, const struct result *results, size_t count)
{
	const struct options *options = traffic->options;
	const struct volume *volume = &results->volume;

	printf("Each mode: %" PRIu64 " messages of %" PRIu64 " to %" PRIu64
	       " bytes, %.1f MiB in all.\n\n",
	       volume->messages, volume->smallest, volume->largest,
	       (double)volume->bytes / (1 << 20));
	printf("%-10s %10s %10s %14s %8s %11s\n", "mode", "hits", "misses", "invalidations",
	       "corrupt", "ms a round");
	for (const struct result *row = results; row < results + count; row++)
		printf("%-10s %10" PRIu64 " %10" PRIu64 " %14" PRIu64 " %8" PRIu64 " %11.2f\n",
		       row->mode->name, row->counts.hits, row->counts.misses,
		       row->counts.invalidations, row->counts.corrupt,
		       1000 * quartiles_of(row->seconds, NULL, options->rounds).median);
}

static void print_staleness(const char *never_stale, uint64_t cached, uint64_t deaf)
{
	if (never_stale)
		printf("Staleness: check skipped, since %s.\n", never_stale);
	else if (deaf)
		printf("Staleness: the deaf cache corrupted %" PRIu64
		       " messages, and this cache %" PRIu64 ".\n",
		       deaf, cached);
	else
		puts("Staleness: not shown, since even the deaf cache stayed fresh (send more).");
}

void report(const struct traffic *traffic, const struct result *results, size_t count)
{
	struct quartiles ratio =
		quartiles_of(results[1].seconds, results[0].seconds, traffic->options->rounds);

	print_table(traffic, results, count);
	printf("\nTime, this cache / %s: %.3f (median of the rounds; quartiles %.3f and %.3f).\n",
	       results[0].mode->name, ratio.median, ratio.lower, ratio.upper);
	if (count > 2)
		print_staleness(traffic->transport->never_stale, results[1].counts.corrupt,
				results[2].counts.corrupt);
	if (!(omh_support() & OMH_SUPPORT_RELEASE))
		puts("Releases cannot be seen here, so this cache kept nothing (omh info says why).");
}
