/* The OMH_TRACE file, whose format is in omh-trace(5). */
#ifndef OMH_TRACE_H
#define OMH_TRACE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* detail is the OMH_EVENT_* flags for the first two and INVALIDATE, else the OMH_ACCESS_* rights.
 */
enum omh_trace_kind {
	OMH_TRACE_ALLOC,
	OMH_TRACE_RELEASE,
	OMH_TRACE_HIT,	    /* the bytes asked for */
	OMH_TRACE_MISS,	    /* the bytes asked for */
	OMH_TRACE_REGISTER, /* this and the next three: a region's pages */
	OMH_TRACE_DEREGISTER,
	OMH_TRACE_INVALIDATE,
	OMH_TRACE_EVICT,
	OMH_TRACE_BUFFER, /* bytes that the program gave to MPI */
};
#define OMH_TRACE_NAMES                                                                            \
	"map", "release", "hit", "miss", "register", "deregister", "invalidate", "evict", "buffer"
#define OMH_TRACE_MAGIC "opal_memhooks trace "

/* Under the life-cycle lock. open gives 0, or a negative errno through omh_set_error. */
int omh_trace_open(const char *setting);
void omh_trace_close(void);
/* In the child of a fork. Async-signal-safe. */
void omh_trace_forked(void);

/* Hook context. */
bool omh_trace_is_on(void);
/* Hook context; keeps errno. Does nothing while the trace is off, and may race with close. */
void omh_trace(enum omh_trace_kind kind, uintptr_t start, size_t length, unsigned detail);

/* ---- For omh run, which says where in the program an event came from ---- */

/* A site is a number that a note explains; 0 is none. Hook context. */
void omh_trace_at(enum omh_trace_kind kind, uintptr_t start, size_t length, unsigned detail,
		  uint16_t site);
/* Gives the site of each release. It runs in the hook, and must stay loaded. */
typedef uint16_t omh_trace_locator(uintptr_t start, size_t length, unsigned flags);
void omh_trace_locate_with(omh_trace_locator *function);

/* Buffers that MPI copies and never registers. They are counted, with no line each. */
enum omh_trace_tally {
	OMH_TRACE_SMALL,
	OMH_TRACE_PACKED, /* their datatype has gaps */
	OMH_TRACE_TALLIES,
};
void omh_trace_tally(enum omh_trace_tally which, size_t bytes);

/* A line that is no event: head as it is, of under 1,000 bytes, and then name, encoded. Waits for
 * the writer, so not from a hook. */
void omh_trace_note(const char *head, const char *name);

#endif
