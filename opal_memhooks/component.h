/*
 * The whole contract of a memory component, or backend. One that is built outside the project
 * includes <opal_memhooks/component.h>, ends with OMH_BACKEND, and is a library called NAME.so.
 *
 * The omh_hook_* functions may be called in any context: under malloc's or the loader's locks, in
 * a signal handler, in an exiting thread, before omh_init and after omh_finalize. They take no
 * lock, allocate nothing and keep errno. They ignore an empty range.
 */
#ifndef OMH_COMPONENT_H
#define OMH_COMPONENT_H

#include <stdatomic.h>
#include <stdbool.h>

#include <opal_memhooks.h>

/* Grows whenever this header changes so that a backend must be built again. */
#define OMH_COMPONENT_CONTRACT 1u

/* Thread-local storage that a hook may touch on Linux: the other models can call malloc. */
#define OMH_TLS _Thread_local __attribute__((tls_model("initial-exec")))

/*
 * Caching needs CALLS and ALLOCATOR between the open components. It needs KERNEL too in strict
 * mode, and in a blind process: one where nothing sees CODE, or omh_hook_blind has been called.
 */
enum {
	OMH_SEES_CALLS = 1u << 0,     /* the program's own munmap and kin */
	OMH_SEES_ALLOCATOR = 1u << 1, /* the pages that malloc gives back */
	OMH_SEES_BLOCKS = 1u << 2,    /* each malloc and free */
	OMH_SEES_KERNEL = 1u << 3,    /* releases that bypass libc */
	OMH_SEES_OWN = 1u << 4, /* releases that no other component knows of, so it always opens */
	OMH_SEES_CODE =
		1u << 5, /* system calls made without libc; it names the code that it misses */
};

struct omh_memory_component {
	const char *name, *version;
	int priority; /* highest first; by default one that would see nothing new stays closed */
	unsigned support; /* OMH_SUPPORT_* */
	unsigned sees;	  /* OMH_SEES_* */
	bool checkpointable;
	bool opt_in; /* opened only by name, or if it sees KERNEL once that is needed */

	/* NULL, or why it declines, in storage that lasts. open and close never run concurrently.
	 */
	const char *(*open)(void);
	void (*close)(void);

	/* The rest is optional. */

	/* At each omh_init, with no lock held, perhaps in several threads. The place for dlsym: a
	 * constructor that calls omh_init holds the loader's lock while it waits for ours. */
	void (*prepare)(void);
	/* Replaces the framework's proof, an munmap, with others made by omh_probe_*. As open. */
	const char *(*self_test)(void);
	/* Before these whole pages are cached, and after a release of them has begun to count:
	 * will it be seen? Any thread, no lock of
	 * ours held, but the caller may hold a lock that a release takes: do not call malloc. */
	bool (*admit)(uintptr_t start, size_t length);
	/* Before each hit: returns once the releases that have returned are reported, and any that
	 * has taken some of these whole pages. SIZE_MAX is all of memory. Its presence slows every
	 * hit. */
	void (*settle)(uintptr_t start, size_t length);
	/* Told omh_hook_audience once open, and when it may have changed. Never concurrently. */
	void (*listen)(unsigned audience);
	/* In the child of a fork, whose caches are empty. Async-signal-safe. One that sees KERNEL
	 * is closed by this, and opened again when the child needs it. */
	void (*forked)(void);
};

/* How the framework finds the table in a backend's library. This struct never changes. */
struct omh_backend {
	unsigned contract;
	const struct omh_memory_component *component;
};
#define OMH_BACKEND(table)                                                                         \
	__attribute__((visibility("default")))                                                     \
	const struct omh_backend omh_backend = { OMH_COMPONENT_CONTRACT, &(table) }

/* Who is listening, besides the caches. Read it relaxed, to skip work that nobody wants. */
enum {
	OMH_AUDIENCE_RELEASE = 1u << 0,
	OMH_AUDIENCE_ALLOC = 1u << 1,
	OMH_AUDIENCE_SUBSCRIBER = 1u << 2, /* to releases, who admits nothing and wants them all */
};
extern _Atomic unsigned omh_hook_audience;

/* Bracket the call that releases pages: until end, nothing that overlaps them is cached.
 * flags are OMH_EVENT_*; from is the caller's own table. */
typedef unsigned omh_ticket;
omh_ticket omh_hook_release_begin(const struct omh_memory_component *from, uintptr_t start,
				  size_t length, unsigned flags);
void omh_hook_release_end(omh_ticket ticket);

/* An event with no bracket. With OMH_EVENT_MALLOC it goes to subscribers and spares the caches. */
void omh_hook_release(const struct omh_memory_component *from, uintptr_t start, size_t length,
		      unsigned flags);
void omh_hook_alloc(uintptr_t start, size_t length, unsigned flags);

/* Releases may be going unseen: empties the caches, so that admit is asked again. */
void omh_hook_doubt(void);
/* They are going unseen: withdraws the component, tells subscribers and warns. why must last. */
void omh_hook_lost(const struct omh_memory_component *from, const char *why);

/*
 * Before this object's code can run: it may release memory that no hook sees. The caches are
 * emptied, and from then on the kernel guards them, or nothing is cached. object is a file's base
 * name, and why says what it does, as in "generates code"; both are copied. False if OMH_TRUST
 * names it.
 */
bool omh_hook_blind(const char *object, const char *why);

/* In self_test: arm, release the range, and ask whether this component reported any of it. */
void omh_probe_arm(uintptr_t start, size_t length);
bool omh_probe_seen(void);

/* What the other active components see, as OMH_SEES_*. */
unsigned omh_hook_others_see(const struct omh_memory_component *self);

/* Whether OMH_STRICT is on. Valid from open to close. */
bool omh_strict_mode(void);
/* "opal_memhooks: <what>: <why>" on stderr, once for each what. Async-signal-safe. */
void omh_warn(const char *what, const char *why);

#endif
