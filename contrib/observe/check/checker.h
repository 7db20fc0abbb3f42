/*
 * The parts of the library that omh check preloads. Whatever takes a struct release runs in hook
 * context, so nothing calls malloc or releases memory while it holds the checker's lock.
 */
#ifndef OMH_CHECKER_H
#define OMH_CHECKER_H

#include <stdbool.h>
#include <unistd.h>

#include "contrib/observe/mpi/observer.h"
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
};

static inline uintptr_t page_down(uintptr_t value)
{
	return value & -(uintptr_t)getpagesize();
}

static inline uintptr_t page_up(uintptr_t value)
{
	return -page_down(-value);
}

/* ---- checker.c ---- */

/* NULL before the start, and in the child of a fork. */
extern struct check_log *_Atomic checker_log;
/* False, with nothing held, if there is no log or if a signal has interrupted the holder. */
bool checker_lock(void);
void checker_unlock(void);
/* Records that something went unchecked. */
void checker_fall_short(const char *why);
/* Brings the rank and the protection up to date. MPI must not have ended. */
void checker_learn(void);

/* ---- findings.c ---- */

void finding_add(enum check_kind kind, const struct use *use, const struct release *release);

/* ---- route.c ---- */

/* Once there is a subscriber, and before the runtime hooks anything. */
void route_start(void);
/* In a release callback: fills in the stack, the reach and, for pages, the route. flags are
 * OMH_EVENT_*. */
void route_describe(struct release *release, unsigned flags);
/* Whether this code is libc's, ours or a communication library's, and so not the program's. */
bool route_is_plumbing(const void *address);

/* ---- busy.c: buffers that MPI may be using now ---- */

void busy_add(const struct mpi_call *call, const struct use *use);
/* Takes no lock. False if there is none at all. */
bool busy_any(void);
/* Ends what was added with this handle and, unless it is 0, this start. */
void busy_end(enum mpi_until until, uintptr_t handle, uintptr_t start);
void busy_end_all(void);
/* A block that this call of the allocator ends; or with NULL, pages, in a release callback. */
void busy_released(uintptr_t start, uintptr_t end, const char *allocator_call);
/* ... of a release that no hook saw, and so is described already. */
void busy_released_as(const struct release *release);

/* ---- pinned.c: pages that a runtime's cache may hold, and verbs keys ---- */

int pinned_start(void);
void pinned_use(const struct use *use);
void pinned_released(uintptr_t start, uintptr_t end, unsigned flags);
void pinned_released_as(const struct release *release);

struct key {
	const void *domain;
	uint32_t number;
	uintptr_t shift; /* from an address in a work request to ours */
};
void pinned_add_key(const void *owner, const struct key *key, uintptr_t start, size_t length);
void pinned_remove_key(const void *owner);
/* The use's addresses are those of the work request. */
void pinned_post(const void *domain, uint32_t number, struct use use);

/* ---- blocks.c and files.c ---- */

bool blocks_are_seen(void);

/* Hook context. */
bool mapping_is_shared(uintptr_t address);

#endif
