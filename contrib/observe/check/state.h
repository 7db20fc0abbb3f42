/*
 * What all parts of the checker share. Whatever takes a struct release runs in hook context, so
 * nothing calls malloc or releases memory while it holds the checker's lock.
 */
#ifndef OMH_CHECK_STATE_H
#define OMH_CHECK_STATE_H

#include <stdbool.h>
#include <unistd.h>

#include "log.h"

#define STACK_DEPTH 24

struct stack {
	int count;
	void *frames[STACK_DEPTH];
};

struct release {
	uintptr_t start, end;
	const char *route; /* for people; it lasts */
	enum check_reach reach;
	bool spares_shared; /* the pages of a shared mapping stay what they were */
	bool is_vague;	    /* only some of the range went */
	struct stack stack; /* empty if unknown */
};

struct use {
	uintptr_t start, end;
	const char *call;
	const void *site; /* NULL for the calling thread's stack */
	enum mpi_until until;
	unsigned role; /* tells the buffer that a call reads from the one that it writes */
};

static inline uintptr_t page_down(uintptr_t value)
{
	return value & -(uintptr_t)getpagesize();
}

static inline uintptr_t page_up(uintptr_t value)
{
	return -page_down(-value);
}

/* NULL before the start, in a process that omh check did not start, and in the child of a fork. */
extern struct check_log *_Atomic checker_log;

/* False, with nothing held, if there is no log or if a signal has interrupted the holder. */
bool checker_lock(void);
void checker_unlock(void);

/* Records why something went unchecked, which makes the check incomplete. Hook context. */
void checker_fall_short(const char *why);
/* Records a known limit that this program has met. Hook context. */
void checker_note_gap(enum check_gap gap);

#endif
