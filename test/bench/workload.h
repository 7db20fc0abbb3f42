/* What the workloads share. Any failure, a wrong count included, ends the worker. */
#ifndef BENCH_WORKER_H
#define BENCH_WORKER_H

#include <stdatomic.h>

#include "contender.h"

/* The command line's NAME=NUMBER arguments. */
struct parameters {
	size_t regions, length; /* the buffers */
	size_t stride;		/* each lies at a random page of this many bytes, less one page */
	size_t threads;
	size_t max_regions, max_bytes;
	size_t microseconds; /* of one sample */
	const char *trace;
};

struct workload {
	const char *name;
	void (*set_up)(void);
	/* Takes one sample, checks its counts and reports it. */
	void (*sample)(void);
};

extern struct parameters parameters;
void parse_parameter(const char *argument);
extern const struct contender *subject;
extern struct contender_loops run;
extern size_t page_size;

/* Each ends with a null name. */
extern const struct workload hit_workloads[], release_workloads[], replay_workloads[];

/* ---- registrar.c: pins nothing, and counts ---- */

struct tally {
	_Atomic size_t registrations, registered_bytes; /* ever */
	_Atomic size_t regions, bytes;			/* now */
	size_t peak_bytes;				/* exact with one thread */
};

extern const struct omh_registrar registrar;
extern struct tally tally;
/* Called inside every registration, if set. */
extern void (*during_registration)(void);

/* ---- measure.c ---- */

uint64_t now(void);
void spin(uint64_t nanoseconds);
/* Adds a value to the line that the worker is writing. */
void report(const char *name, double value);
double anonymous_bytes(void);
double percentile(double *values, size_t count, double fraction);
void *allocate(size_t count, size_t size);
extern size_t allocated_bytes;
#define MAP_RIGHTS (PROT_READ | PROT_WRITE)
#define MAP_FLAGS (MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE)
/* Address space alone: no page is touched. */
char *map(size_t length);
/* To 1 GiB, since the shape of a radix tree depends on it. */
char *map_aligned(size_t length);

/* Keeps the calling thread to the process's first or second core. */
void pin(size_t core);
/* Runs step over and over on the second core, from before start returns until stop. */
void helper_start(void (*step)(void));
void helper_stop(void);

struct timing {
	double each_ns;
	size_t operations;
	double preempted; /* the share of the time, which each_ns leaves out unless it is all */
};

/* Repeats step, which gives the number of operations that it did, for one sample's time. */
struct timing repeat(size_t (*step)(void));
void report_timing(struct timing timing);
/* Whether another task took the main thread's core since the last call. */
bool was_preempted(void);

struct counts {
	size_t registrations;
	uint64_t gets, barriers;
};

struct counts read_counts(void);
/* Fails unless there were from least to most registrations since before, and as many gets. */
void expect(const struct counts *before, size_t gets, size_t least, size_t most);
/* Fails if more regions are registered. */
void expect_regions(size_t most);
void report_barriers(const struct counts *before, size_t operations);

/* ---- buffers.c ---- */

enum {
	BATCH = 1024
};

/* The same sequence in every process. */
size_t random_below(size_t limit);
/* Lays out parameters.regions buffers, and a random order in which to use them. */
void buffers_create(void);
/* Also registers each once, and reports the time and memory that this takes. */
void buffers_register(void);
char *buffer_at(size_t index);
/* The next BATCH buffers of that order. */
char *const *buffers_next(void);

#endif
