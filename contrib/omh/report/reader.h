/* Reads a trace (docs/trace.md) one event at a time, in fixed memory. Link with libreader.la. */
#ifndef OMH_READER_H
#define OMH_READER_H

#include <stdio.h>

#include "base/trace.h"

#define READER_MAX_LINE 4096

/* malloc and free are OMH_TRACE_ALLOC and OMH_TRACE_RELEASE with OMH_EVENT_MALLOC. */
struct reader_event {
	enum omh_trace_kind kind;
	unsigned detail;
	uint64_t start, length; /* length > 0, and start + length - 1 does not wrap */
	uint64_t ns;		/* never decreases */
};

struct reader {
	/* Of the traced process; set before the first event. Numbers are -1 where unknown. */
	char program[256], host[256];
	int64_t pid, rank;
	uint64_t page_size;

	/* So far. */
	uint64_t line, bytes, ns;
	uint64_t dropped; /* records that the writer lost */
	uint64_t unknown; /* lines of a kind that a later version added */
	bool complete;	  /* false at the end of a trace that was cut short */
	char error[4608]; /* "FILE:LINE: why" */

	FILE *stream;
	const char *name;

	/* Private. */
	bool has_magic, has_events, after_cr;
	char text[READER_MAX_LINE + 1];
};

/* "-" is standard input. path must last. 0, or -1 with error set and nothing to close. */
int reader_open(struct reader *reader, const char *path);
/* As open, and takes over the stream. */
void reader_attach(struct reader *reader, FILE *stream, const char *name);
/* 1 with an event, 0 at the end, or -1 with error set. */
int reader_next(struct reader *reader, struct reader_event *event);
void reader_close(struct reader *reader);

#endif
