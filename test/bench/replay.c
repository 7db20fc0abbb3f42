/*
 * Replays a trace: each buffer that the program used is got and put, and each release of pages is
 * a real madvise, which the contender's own hooks must see.
 */
#include <err.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "contrib/trace/reader.h"
#include "optimum.h"
#include "workload.h"

/* A transport copies smaller messages. */
enum {
	EAGER_BYTES = 8192
};

/* The chunks of address space in which the program had buffers are laid side by side. */
enum {
	CHUNK_SHIFT = 26,
	MAX_CHUNKS = 1 << 14,
};

static uint64_t chunks[MAX_CHUNKS];
static size_t chunk_count, gets, asked_bytes;
static char *area;
static struct step *steps;
static size_t step_count, event_count;

static size_t chunks_below(uint64_t chunk)
{
	size_t low = 0, high = chunk_count;

	while (low < high) {
		size_t middle = (low + high) / 2;

		if (chunks[middle] < chunk)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

static bool is_use(const struct reader_event *event)
{
	return event->kind == OMH_TRACE_BUFFER && event->length >= EAGER_BYTES;
}

static void note_chunks(const struct reader_event *event)
{
	uint64_t last = (event->start + event->length - 1) >> CHUNK_SHIFT;

	event_count++;
	for (uint64_t chunk = event->start >> CHUNK_SHIFT; is_use(event) && chunk <= last;
	     chunk++) {
		size_t at = chunks_below(chunk);

		if (at < chunk_count && chunks[at] == chunk)
			continue;
		if (chunk_count == MAX_CHUNKS)
			errx(EXIT_FAILURE, "%s: its buffers span more than 1 TiB",
			     parameters.trace);
		memmove(chunks + at + 1, chunks + at, (chunk_count++ - at) * sizeof(*chunks));
		chunks[at] = chunk;
	}
}

/* An address in no chunk goes to the start of the next. */
static size_t translate(uint64_t address)
{
	uint64_t chunk = address >> CHUNK_SHIFT;
	size_t at = chunks_below(chunk);
	bool found = at < chunk_count && chunks[at] == chunk;

	return (at << CHUNK_SHIFT) + (found ? address - (chunk << CHUNK_SHIFT) : 0);
}

static void replay_event(const struct reader_event *event)
{
	uint64_t end = event->start + event->length;
	size_t offset = translate(event->start), first = offset & ~(page_size - 1);
	size_t limit = (translate(end ? end : UINT64_MAX) + page_size - 1) & ~(page_size - 1);

	if (is_use(event)) {
		char *buffer = area + offset;

		if (run.get_key_put(&buffer, 1, event->length) < event->length)
			errx(EXIT_FAILURE, "a registration is shorter than its buffer");
		gets++;
		steps[step_count++] = (struct step){ first, limit, false };
		asked_bytes += limit - first;
	} else if (event->kind == OMH_TRACE_RELEASE && !(event->detail & OMH_EVENT_MALLOC)) {
		if (first >= limit)
			return;
		steps[step_count++] = (struct step){ first, limit, true };
		if (madvise(area + first, limit - first, MADV_DONTNEED))
			err(EXIT_FAILURE, "madvise");
	}
}

static void for_each_event(void (*visit)(const struct reader_event *event))
{
	static struct reader reader;
	struct reader_event event;
	int status;

	if (reader_open(&reader, parameters.trace))
		errx(EXIT_FAILURE, "%s", reader.error);
	while ((status = reader_next(&reader, &event)) > 0)
		visit(&event);
	if (status < 0)
		errx(EXIT_FAILURE, "%s", reader.error);
	if (reader.counts[READER_DROPPED] || !reader.complete)
		errx(EXIT_FAILURE, "%s lacks some of its events", parameters.trace);
	reader_close(&reader);
}

static void set_up(void)
{
	if (!parameters.trace)
		errx(EXIT_FAILURE, "replay needs trace=FILE");
	for_each_event(note_chunks);
	if (!chunk_count)
		errx(EXIT_FAILURE, "%s records no MPI buffer of 8 KiB or more", parameters.trace);
	area = map_aligned(chunk_count << CHUNK_SHIFT);
	steps = allocate(event_count, sizeof(*steps));
}

static void sample(void)
{
	struct counts before = read_counts();

	step_count = 0;
	for_each_event(replay_event);
	expect(&before, gets, 1, gets);
	report("asked_bytes", (double)asked_bytes);
	report("registered_bytes", (double)tally.registered_bytes);
	report("peak_bytes", (double)tally.peak_bytes);
	if (subject->keeps_nothing) {
		const struct cost best = optimum(
			steps, step_count, parameters.max_bytes ? parameters.max_bytes : SIZE_MAX);

		report("best_registrations", (double)best.registrations);
		report("best_bytes", (double)best.bytes);
	}
}

const struct workload replay_workloads[] = {
	{ "replay", set_up, sample },
	{ 0 },
};
