/* Every way in which a process loses pages, as rows of one table, and a trial of a cache on each.
 */
#ifndef ROUTES_H
#define ROUTES_H

#include <pthread.h>
#include <semaphore.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "opal_memhooks.h"

/* ---- The table ---- */

enum route_way {
	ROUTE_BY_LIBC,	  /* libc's function, or its own inner calls */
	ROUTE_BY_SYSCALL, /* libc's syscall() */
	ROUTE_BY_KERNEL,  /* outside libc: an instruction of the program's own, or no call */
	ROUTE_BY_JIT,	  /* code that is made at run time, which no survey can read */
	ROUTE_WAYS,
};

enum {
	ROUTE_SHARED = 1u << 0,	  /* file or shared pages */
	ROUTE_SILENT = 1u << 1,	  /* userfaultfd sends no event for it */
	ROUTE_MAY_KEEP = 1u << 2, /* a library decides whether the pages go */
	ROUTE_FAILS = 1u << 3,	  /* the call is meant to fail */
	ROUTE_ALONE = 1u << 4,	  /* not while another thread allocates */
	ROUTE_COPIES = 1u << 5,	  /* only some kernels copy the pages; on others it is absent */
	ROUTE_FILE = 1u << 6,	  /* a private file mapping or a System V segment: never cached */
	ROUTE_BLINDS = 1u << 7,	  /* preparing it lowers the level, as ROUTE_BY_JIT does */
	ROUTE_NO_CALL = 1u << 8,  /* no memory call of this process takes the pages */
};

struct route_span {
	char *start;
	size_t length;
};

/* One run of a route. The fields from owned on are what route_finish gives back. */
struct route_fixture {
	const struct route *route;
	struct route_span buffer; /* whole pages, to be registered */
	struct route_span target; /* those of them that the route releases */
	struct route_span owned[4];
	char *base, *break_start;
	void **blocks;
	void *library, *function, *segment;
	int fd, segment_id;
	bool has_thread;
	pthread_t thread;
	sem_t ready, leave;
};

struct route {
	const char *group, *name;
	/* NULL, or why this machine lacks the route. */
	const char *(*prepare)(struct route_fixture *fixture);
	/* The call's result, -1 on failure, with the call's errno. An address counts as 0. */
	long (*release)(struct route_fixture *fixture);
	/* As route_reclaim, which does without it where the address is still or again mappable. */
	bool (*reclaim)(struct route_fixture *fixture);
	unsigned flags;
	int variant; /* for functions that several rows share */
	enum route_way way;
};

/* Each part of the table ends with a row that has no name. */
extern const struct route allocator_routes[], call_routes[], loader_routes[], outside_routes[];

/* NULL past the end. The ways of one call are adjacent rows. */
const struct route *route_at(size_t index);
/* The name with the way, as in "munmap, whole [syscall()]". */
#define ROUTE_LABEL_SIZE 80
const char *route_label(const struct route *route, char label[ROUTE_LABEL_SIZE]);
/* Whether the library promises that the route leaves nothing stale, with or without its patcher. */
bool route_is_promised(const struct route *route, bool has_patcher);

/* The pages in a buffer. A trial, and the routes of the loader, need it to be 4. */
extern size_t route_unit_pages;

/* A run is prepare, route->release, reclaim, finish. A failed prepare needs the finish too. */
const char *route_prepare(const struct route *route, struct route_fixture *fixture);
/* Makes the buffer the caller's again, releasing nothing. False if another has the address. */
bool route_reclaim(struct route_fixture *fixture);
void route_finish(struct route_fixture *fixture);

/* ---- The oracle: io_uring's pinned pages, one set a process ---- */

/* NULL, or why there is only a mock registrar, which pins nothing. Needs route_pins_close. */
const char *route_pins_open(void);
void route_pins_close(void);
const struct omh_registrar *route_pins_registrar(void);
/* 0 if key's pages hold what the span now holds, -ESTALE if not, -ENOTSUP for the mock. */
int route_pins_check(void *key, struct route_span span);

/* ---- A trial: one route against one cache, in a child process ---- */

/* Each gives a negative errno on failure. All are optional. */
struct route_subject {
	/* NULL, or why it cannot start. */
	const char *(*start)(const void *arg);
	/* Caches the buffer: 1 if it is kept, 0 if it is declined. */
	int (*remember)(struct route_span buffer);
	/* 1 if it is served from the cache. A subject without this is deaf, and always would. */
	int (*trusts)(struct route_span buffer);
	/* After the address is reused: route_pins_check of what the cache now serves. */
	int (*check)(struct route_span buffer);
	void (*stop)(void);
	const void *arg;
	bool registers_when_asked; /* so that trusts must wait until the address is reused */
	int patience_ms; /* how long route_heard may lag behind a buffer that was dropped */
};

enum route_outcome {
	ROUTE_ABSENT,	/* the route did not happen here: see why */
	ROUTE_DROPPED,	/* the cache dropped the buffer */
	ROUTE_UNCACHED, /* the cache never kept it */
	ROUTE_MISSED,	/* the cache still serves it, but no old byte could be shown */
	ROUTE_STALE,	/* the cache serves the old pages */
	ROUTE_BROKEN,	/* an error, a crash or a hang: see why */
};

struct route_verdict {
	enum route_outcome outcome;
	bool pinned;	  /* the pins were real */
	bool goes_stale;  /* ... and a registration that was kept showed the old bytes */
	bool unpinnable;  /* for route_try, which then tries again with the mock */
	bool heard_all;	  /* route_heard covered the target */
	bool heard_first; /* its first report came before the pages went, and said so */
	long result;	  /* of the release */
	int error;	  /* errno after it */
	char why[200];
};

/* From a process with one thread. */
void route_try(const struct route *route, const struct route_subject *subject,
	       struct route_verdict *verdict);
/* For the subject's release callback. Async-signal-safe. */
void route_heard(const void *addr, size_t length, bool late);
const char *route_outcome_name(enum route_outcome outcome);

/* This library's cache, set up by the environment; with a release subscriber too if listening. */
struct route_subject route_our_cache(bool listening);

/* What the library finds at omh_init in that environment. */
struct route_start {
	unsigned level; /* OMH_LEVEL_* */
	bool has_patcher;
	bool can_guard; /* whether it still caches once there is generated code */
};
struct route_start route_start(void);

#endif
