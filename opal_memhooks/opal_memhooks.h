/*
 * opal_memhooks: memory release events, and a registration cache that they keep fresh.
 *
 * Every int result is 0 or a negative errno. A size-tagged struct may be any size from the first
 * release's upward: missing fields are zero, and unknown non-zero input gives -E2BIG.
 */
#ifndef OPAL_MEMHOOKS_H
#define OPAL_MEMHOOKS_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* ---- Life cycle ---- */

#define OMH_MAKE_VERSION(major, minor, patch) (10000u * (major) + 100u * (minor) + (patch))
#define OMH_VERSION OMH_MAKE_VERSION(0, 3, 0)
/* The OMH_VERSION of the library that is loaded. */
unsigned omh_version(void);

/* Counted and thread-safe. Reads the OMH_* settings and opens the memory components.
 * Succeeds where no component can open: caches then register on every use. */
int omh_init(void);
/* The last call gives -EBUSY while a cache or a watcher exists. */
int omh_finalize(void);

/* The cause of the calling thread's last failure, as a sentence. */
const char *omh_last_error(void);
/* For registrars and add-ons: sets that sentence, printf-style, and returns error. */
#ifdef __GNUC__
__attribute__((format(printf, 2, 3)))
#endif
int omh_set_error(int error, const char *format, ...);

/* ---- Events ---- */

enum {
	OMH_SUPPORT_RELEASE = 1u << 0, /* releases are reported, so caches may keep regions */
	OMH_SUPPORT_BEFORE = 1u << 1,  /* ... before the pages go, all that are known of */
	OMH_SUPPORT_ALLOC = 1u << 2,   /* allocations are reported */
};
/* Can shrink, if the hooks are displaced or code is loaded that bypasses them. */
unsigned omh_support(void);

enum {
	OMH_EVENT_IN_ALLOCATOR = 1u << 0, /* malloc's locks may be held; set when unknown */
	OMH_EVENT_LATE = 1u << 1,	  /* the pages have gone already */
	/* A release with none of the next three is certain: if the call succeeds, the pages go. */
	OMH_EVENT_PRECAUTION = 1u << 2, /* the pages may stay, and may be in rightful use */
	OMH_EVENT_MALLOC = 1u << 3,	/* a malloc block, not pages; those have their own event */
	OMH_EVENT_SUPPORT_LOST = 1u << 4, /* omh_support() shrank; the range is all of memory */
};
/* Runs in any thread or signal handler, concurrently, so it must be async-signal-safe.
 * Events may repeat, exceed what is released, or precede a call that fails. Ignore unknown flags.
 */
typedef void omh_event_fn(void *addr, size_t length, unsigned flags, void *arg);

/* A subscription is the pair (fn, arg): -EEXIST on a repeat, -ENOENT on an unknown one.
 * When unsubscribe returns, fn is not running in another thread and will not be called again.
 * From inside a callback it gives -EDEADLK. */
int omh_release_subscribe(omh_event_fn *fn, void *arg);
int omh_release_unsubscribe(omh_event_fn *fn, void *arg);
int omh_alloc_subscribe(omh_event_fn *fn, void *arg);
int omh_alloc_unsubscribe(omh_event_fn *fn, void *arg);

/* For allocators and runtimes that know of a release that no component can see: bracket it, */
void omh_release_begin(void *addr, size_t length);
void omh_release_end(void *addr, size_t length);
/* or report it afterwards, before the address is reused (OMH_EVENT_LATE). */
void omh_release_report(void *addr, size_t length);

/* ---- Devices ---- */

enum {				      /* a chunk with neither is served uncached */
	OMH_CHUNK_HAS_ID = 1u << 0,   /* id differs once other memory is behind these addresses */
	OMH_CHUNK_REPORTED = 1u << 1, /* its release is told to omh_release_begin or _report */
};
/* An allocation, or one separately mapped piece of one. */
struct omh_chunk {
	size_t size; /* set by the library, which zeroes the rest */
	void *base;
	size_t length;
	uint64_t id[2];
	uint64_t flags;
};

/* The memory of one accelerator. Its functions run in any thread, with no lock of ours held. */
struct omh_device {
	size_t size;	  /* sizeof(struct omh_device) */
	const char *name; /* such as "gpu:0"; it must last */
	/* The chunk around addr, or -ENOENT if this device has none there. Runs on each hit. */
	int (*query)(void *context, const void *addr, struct omh_chunk *chunk);
	/* Optional: before each registration, for each chunk of it. */
	int (*prepare)(void *context, const struct omh_chunk *chunk);
	/* Optional: a dma-buf, which the library closes, and where addr lies in it. */
	int (*export_fd)(void *context, void *addr, size_t length, int *fd, uint64_t *offset);
	void *context;
	size_t alignment; /* of a registration, a power of two; 0: a host page */
	size_t max_bytes; /* the default limit of its caches; 0: none */
};

/* ---- Registration cache ---- */

enum { /* the values of the matching IBV_ACCESS_* flags; 0 is local read */
	OMH_ACCESS_LOCAL_WRITE = 1u << 0,
	OMH_ACCESS_REMOTE_WRITE = 1u << 1,
	OMH_ACCESS_REMOTE_READ = 1u << 2,
	OMH_ACCESS_REMOTE_ATOMIC = 1u << 3,
};

enum {
	/* Consent: dereg may also run outside calls on its own cache, that is, in a call on another
	 * cache, in a fork handler or in the library's thread. */
	OMH_REGISTRAR_DEREG_ANYWHERE = 1u << 0,
	/* Registered pages are MADV_DONTFORK, so fork drops idle regions first. Needs consent. */
	OMH_REGISTRAR_DONTFORK = 1u << 1,
	/* reg_with takes a dma-buf. If it refuses one, it is called again without. */
	OMH_REGISTRAR_DMABUF = 1u << 2,
	/* The kernel charges its pages to the user, as for io_uring, and not to the process, as for
	 * verbs. So by default the ranks of a node divide the locked-memory limit. */
	OMH_REGISTRAR_USER_LIMIT = 1u << 3,
};

struct omh_registration {
	size_t size; /* set by the library */
	void *addr;
	size_t length;
	unsigned access;
	int dmabuf_fd; /* or -1; closed when reg_with returns, so dup it to keep it */
	uint64_t dmabuf_offset;
	const struct omh_device *device;       /* NULL for host memory */
	void *argument;			       /* of the get that is being served */
	const struct omh_registrar *registrar; /* the cache's copy */
};

/* Its functions may block, allocate and free, and may run in several threads at once.
 * None is called from a hook. reg is given whole pages, and asks for eviction and a retry
 * with -ENOMEM, -ENOSPC or -EAGAIN. */
struct omh_registrar {
	size_t size; /* sizeof(struct omh_registrar) */
	int (*reg)(void *context, void *addr, size_t length, unsigned access, void **key);
	void (*dereg)(void *context, void *key);
	void *context;
	/* Optional: called in place of reg, which may then be NULL. */
	int (*reg_with)(void *context, const struct omh_registration *what, void **key);
	uint64_t flags;	   /* OMH_REGISTRAR_* */
	size_t alignment;  /* of a registration, a power of two; 0: a page */
	size_t max_length; /* of a registration; 0: none is known */
};

enum {					/* how a cache that gets no calls gives freed memory back */
	OMH_CACHE_BACKGROUND = 1u << 0, /* within 100 ms, by the library's thread; needs consent */
	OMH_CACHE_WAKE = 1u << 1,	/* wake_fd is written when omh_cache_progress has work */
};
struct omh_cache_attr {
	size_t size;			       /* sizeof(struct omh_cache_attr) */
	const struct omh_registrar *registrar; /* copied */
	size_t max_regions;		       /* 0: the default, which is finite */
	size_t max_bytes;		       /* 0: the budget of the process */
	uint64_t flags;			       /* OMH_CACHE_* */
	int wake_fd;			       /* a non-blocking eventfd or pipe */
	unsigned extra_access;		 /* added to each reg's rights, such as relaxed ordering */
	const struct omh_device *device; /* copied; NULL for host memory */
};

struct omh_cache;
/* A use of a registration, from get to put. Every use of one registration has the same. */
struct omh_ref;

int omh_cache_create(const struct omh_cache_attr *attr, struct omh_cache **cache);
/* -EBUSY, and nothing changes, while a reference is out. */
int omh_cache_destroy(struct omh_cache *cache);
/* destroy for finalize: deregisters what is held too. Those references may still be put. */
int omh_cache_abandon(struct omh_cache *cache);

/* A registration of the pages now behind [addr, addr + length), in the cache's kind of memory.
 * It may cover more bytes and rights than asked, and remote rights stay live until dereg.
 * Merging never extends remote rights to pages that were not asked for with them. */
int omh_cache_get(struct omh_cache *cache, const void *addr, size_t length, unsigned access,
		  struct omh_ref **ref);
/* From any thread. A registration is never dropped while a reference to it is out. */
void omh_cache_put(struct omh_cache *cache, struct omh_ref *ref);

/* A hit, or -ENOENT. Never calls the registrar's reg. */
int omh_cache_lookup(struct omh_cache *cache, const void *addr, size_t length, unsigned access,
		     struct omh_ref **ref);

enum {
	OMH_GET_UNCACHED = 1u << 0, /* a registration of its own, deregistered by its put */
	OMH_GET_EXACT = 1u << 1,    /* a miss neither merges nor evicts */
};
struct omh_get_attr {
	size_t size; /* sizeof(struct omh_get_attr) */
	uint64_t flags;
	void *argument; /* for the registrar, on a miss; it plays no part in matching */
};
int omh_cache_get_with(struct omh_cache *cache, const void *addr, size_t length, unsigned access,
		       const struct omh_get_attr *attr, struct omh_ref **ref);

/* Ends hits on whatever overlaps the range, in this cache alone. Async-signal-safe on success. */
int omh_cache_invalidate(struct omh_cache *cache, const void *addr, size_t length);

/* What reg was given and gave back. */
void *omh_ref_key(const struct omh_ref *ref);
void *omh_ref_base(const struct omh_ref *ref);
size_t omh_ref_length(const struct omh_ref *ref);
/* Of a reference that is out: 0, -ESTALE if its pages may have been released, or -ENOTSUP if that
 * is unknown because the registration is not in the cache. */
int omh_ref_check(const struct omh_ref *ref);

/* Deregisters what has been invalidated and is idle. Cheap when there is nothing to do. */
int omh_cache_progress(struct omh_cache *cache);
/* Deregisters everything idle. */
int omh_cache_flush(struct omh_cache *cache);
/* Deregisters the least useful idle regions until this many bytes have gone, so 1 takes one.
 * -ENOENT if there was none. */
int omh_cache_evict(struct omh_cache *cache, size_t bytes);

struct omh_cache_stats {
	size_t size; /* set by the caller: sizeof(struct omh_cache_stats) */
	uint64_t hits, misses, invalidations, evictions;
	uint64_t regions, bytes; /* registered now */
	uint64_t unproven; /* misses that were not kept, since a hit could not be proved fresh */
};
int omh_cache_read_stats(const struct omh_cache *cache, struct omh_cache_stats *stats);

/* ---- Watches, for a cache that is not ours ---- */

struct omh_watcher; /* a set of watches, and the queue of those that were released */
struct omh_watch;

int omh_watcher_create(struct omh_watcher **watcher);
/* Removes its watches too. */
int omh_watcher_destroy(struct omh_watcher *watcher);

/* Watch first, then register. On any failure, do not cache: -ENOTSUP where releases of this range
 * cannot be seen, -ENODEV if it is a GPU's or unreadable, -EAGAIN while a release is in flight,
 * -ENOSPC if it overlaps 64 other watches. Neither function calls malloc, unless a GPU runtime is
 * loaded or the level has just fallen. A released watch stays valid until it is removed. */
int omh_watch_add(struct omh_watcher *watcher, const void *addr, size_t length, void *arg,
		  struct omh_watch **watch);
void omh_watch_remove(struct omh_watcher *watcher, struct omh_watch *watch);
/* 0, or -ESTALE once a page of it was released or support was lost. Takes no lock. Call it
 * on each hit: nothing else finds out that another process has taken shared pages. */
int omh_watch_check(const struct omh_watch *watch);
/* Calls fn once for each watch that was released and not yet delivered, with the watched pages,
 * the event's flags and the watch's arg. fn runs in this thread with no lock held, so it may do
 * anything; a watch that another thread removes meanwhile can still be delivered. */
int omh_watcher_deliver(struct omh_watcher *watcher, omh_event_fn *fn);

/* ---- Diagnosis ---- */

/* Both lists are read by index from 0 until -ENOENT. Strings last until the last omh_finalize. */
struct omh_component_info {
	size_t size; /* set by the caller */
	const char *name, *version;
	const char *reason; /* why it is on or off */
	int priority;
	unsigned support; /* the OMH_SUPPORT_* that it contributes to */
	int active, checkpointable;
};
int omh_component_read(size_t index, struct omh_component_info *info);

struct omh_setting_info {
	size_t size; /* set by the caller */
	const char *name, *value, *help;
	const char *source; /* "default", "environment", or "ignored" for a stray variable */
};
int omh_setting_read(size_t index, struct omh_setting_info *info);

/* What keeps hits fresh. It only falls, until the last omh_finalize. */
enum {
	OMH_LEVEL_UNCACHED, /* nothing can, so each use of a buffer registers it */
	OMH_LEVEL_GUARDED,  /* the hooks and the kernel, at one system call a hit */
	OMH_LEVEL_CLEAR,    /* the hooks alone, which nothing in the process bypasses */
};

struct omh_totals {
	size_t size;	      /* set by the caller */
	uint64_t barriers;    /* times that every core of the process was interrupted */
	uint64_t arena_bytes; /* internal memory in use */
	/* Gets that were not cached and watches that were refused, since a hit could not be proved
	 * fresh; and the commonest reason, or "". */
	uint64_t unproven_uses;
	const char *unproven_reason;
	/* Uses of a cached or watched buffer after a release that hooks on libc's functions would
	 * have missed. Only the first after each release is counted. */
	uint64_t stale_prevented;
	uint64_t malloc_releases, malloc_released_bytes; /* pages that malloc gave back */
	uint64_t level;					 /* OMH_LEVEL_* */
	const char *level_name;				 /* "uncached", "guarded" or "clear" */
	char level_cause[768]; /* a sentence: why it is this level, and what would help */
};
int omh_read_totals(struct omh_totals *totals);

#ifdef __cplusplus
}
#endif

#endif
