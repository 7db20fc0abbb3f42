/* Reads a trace (see omh-trace(5)) one event at a time, in fixed memory. Link with libreader.la. */
#ifndef OMH_READER_H
#define OMH_READER_H

#include <stdio.h>

#include "trace/trace.h"

#define READER_MAX_LINE 4096

/* malloc and free are OMH_TRACE_ALLOC and OMH_TRACE_RELEASE with OMH_EVENT_MALLOC. */
struct reader_event {
	enum omh_trace_kind kind;
	unsigned detail;
	uint16_t site;		/* or 0 */
	uint64_t start, length; /* length > 0, and start + length - 1 does not wrap */
	uint64_t ns;		/* never decreases */
};

/* Numbers are -1 where unknown, and names are empty. */
struct reader_process {
	char program[256], host[256], job[64], launch[128];
	int64_t pid, rank, ranks, began_ms;
	uint64_t page_size;
};

/* Lines that are no events. The first three hold counts, which the reader adds up. */
enum reader_note_kind {
	READER_DROPPED,
	READER_SMALL,
	READER_PACKED,
	READER_THRESHOLD,
	READER_FRAME,
	READER_SETTING,
	READER_UNSEEN,
	READER_USAGE,
};
#define READER_NOTE_NAMES                                                                          \
	"dropped", "small", "packed", "threshold", "frame", "setting", "unseen", "usage"

/* The flags of a frame. */
enum {
	READER_IN_PROGRAM = 1u << 0, /* and not in a shared library */
	READER_BY_MALLOC = 1u << 1,  /* glibc's malloc chose to release the pages */
};

/* A field that the line lacks is 0. */
struct reader_note {
	enum reader_note_kind kind;
	uint16_t site;
	unsigned flags;
	uint64_t size, offset, modified;
	uint64_t cpu_us, churn_us, churn_bytes, peak_bytes, room_bytes;
	char text[1025];
};

struct reader {
	struct reader_process process; /* set before the first event */

	/* Optional; set them after opening. */
	void (*noted)(void *context, const struct reader_note *note);
	void *context;

	/* So far. */
	uint64_t line, bytes, ns;
	uint64_t counts[READER_PACKED + 1];
	uint64_t unknown; /* lines of a kind that a later version added */
	bool complete;	  /* false at the end of a trace that was cut short */
	bool is_empty;	  /* and that is the error */
	char error[4608]; /* "FILE:LINE: why" */

	FILE *stream;
	const char *name;

	/* Private. */
	bool has_magic, has_events, after_cr;
	struct reader_note note;
	char text[READER_MAX_LINE + 1];
};

/* "-" is standard input. path must last. 0, or -1 with error set and nothing to close. */
int reader_open(struct reader *reader, const char *path);
/* As open, and takes over the stream. If that is NULL, errno says why. */
int reader_attach(struct reader *reader, FILE *stream, const char *name);
/* 1 with an event, 0 at the end, or -1 with error set. */
int reader_next(struct reader *reader, struct reader_event *event);
void reader_close(struct reader *reader);

#endif
