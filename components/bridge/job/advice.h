/*
 * Whether a job would gain from omh protect --keep-memory. The closing line, the job's record and
 * omh report all ask here. It needs libc alone, takes no lock and calls no malloc, so it may run in
 * _exit.
 */
#ifndef OMH_BRIDGE_ADVICE_H
#define OMH_BRIDGE_ADVICE_H

#include <stdbool.h>
#include <stdint.h>

/* What one process used, or the sum for several on one node. All zero adds nothing. */
struct advice_usage {
	uint64_t cpu_us;      /* user and system time */
	uint64_t churn_us;    /* of that, spent on memory that malloc gave back and took again */
	uint64_t churn_bytes; /* that memory */
	uint64_t peak_bytes;  /* resident */
	uint64_t room_bytes;  /* the most that the node's processes could have had; 0: unknown */
};

/* In a process, as it ends. returned_bytes is what malloc gave back, from omh_read_totals. Where
 * that is much, this takes a millisecond or two to time this machine's page faults. */
void advice_measure(struct advice_usage *usage, uint64_t returned_bytes);

/* For processes of one node. Judge several nodes one by one. */
void advice_add(struct advice_usage *sum, const struct advice_usage *more);

struct advice {
	bool keep_memory; /* the saving is over 3%, and the node has the room */
	unsigned percent; /* of the processor time that it would save, advised or not */
	char text[256];	  /* a sentence without its full stop; empty unless keep_memory */
};

/* Do not ask for a job that keeps its memory already, or whose malloc is not glibc's. */
void advice_reach(struct advice *advice, const struct advice_usage *usage);

#endif
