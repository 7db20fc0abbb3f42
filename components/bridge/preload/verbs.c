/*
 * The doors of verbs. By default a call goes straight on, and we only note who registers memory.
 * The bridge library is loaded only if the cache beneath verbs is asked for.
 */
#include "door.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "components/bridge/verbs/verbs.h"
#include "libfabric.h"
#include "verbs_caller.h"

#define CACHE_ALIAS "libopal_memhooks_verbs_preload.so"

/* A door under its version, and under none, for a caller that was not linked to libibverbs. The
 * versions of 1.0 have other structs, and pass us by. */
#define VERBS_DOOR(type, stem, number, ...)                                                        \
	static struct door stem = { .library = "libibverbs",                                       \
				    .name = "ibv_" #stem,                                          \
				    .version = "IBVERBS_" number };                                \
	type door_##stem(__VA_ARGS__);                                                             \
	DOOR(door_plain_##stem, "ibv_" #stem DOOR_UNVERSIONED)                                     \
	type door_plain_##stem(__VA_ARGS__) __attribute__((alias("door_" #stem)));                 \
	DOOR(door_##stem, "ibv_" #stem "@IBVERBS_" number)                                         \
	type door_##stem(__VA_ARGS__)
#define NEXT(stem) ((__typeof__(door_##stem) *)DOOR_NEXT(&(stem)))

/* NULL unless it was asked for. */
static const struct verbs_cache *_Atomic cache;
/* The caller of the registration under way. In libibverbs one way to register calls another, and so
 * comes through a door again, perhaps by a tail call whose return address is in this file. */
static _Thread_local __attribute__((tls_model("initial-exec"))) const void *registering_for;

static const struct verbs_cache *start_cache(const void *caller);

typedef struct ibv_mr *pass_on_fn(void *next, const struct verbs_request *request);

/* Every registration comes through here. */
static struct ibv_mr *pin(struct door *door, pass_on_fn *pass_on, struct verbs_request request,
			  const void *caller)
{
	void *const next = door_next(door, registering_for ? registering_for : caller);
	struct ibv_mr *mr;
	bool has_cache;

	if (registering_for)
		return pass_on(next, &request);
	has_cache = verbs_note_caller(caller, cache, &request.runtime);
	door_before_pinning(request.addr, request.length);
	registering_for = caller;
	/* Beneath a cache that is on, ours would only keep pinned what that one lets go. */
	mr = cache && !has_cache ? cache->reg(&request) : NULL;
	if (!mr)
		mr = pass_on(next, &request);
	/* Idle regions of ours may be what has used up the locked-memory limit. */
	if (!mr && errno == ENOMEM && cache && cache->make_room())
		mr = pass_on(next, &request);
	registering_for = NULL;
	return mr;
}

static struct ibv_mr *pass_on_plain(void *next, const struct verbs_request *request)
{
	return ((verbs_reg_fn *)next)(request->pd, request->addr, request->length,
				      (int)request->access);
}

/* Also for ibv_reg_mr_iova, whose rights differ only in their sign. */
static struct ibv_mr *pass_on_iova(void *next, const struct verbs_request *request)
{
	return ((verbs_iova2_fn *)next)(request->pd, request->addr, request->length, request->iova,
					request->access);
}

/*
 * A caller that found verbs by dlvsym reaches the next two doors from inside libibverbs, and must
 * never get a proxy. So they serve only a domain that has come through this door or ibv_alloc_pd's.
 */
VERBS_DOOR(struct ibv_mr *, reg_mr, "1.1", struct ibv_pd *pd, void *addr, size_t length, int access)
{
	const void *const caller = __builtin_return_address(0);

	if (!registering_for && start_cache(caller))
		cache->add_domain(pd);
	return pin(&reg_mr, pass_on_plain,
		   (struct verbs_request){ pd, addr, length, (uintptr_t)addr,
					   .access = (unsigned)access },
		   caller);
}

VERBS_DOOR(struct ibv_mr *, reg_mr_iova, "1.7", struct ibv_pd *pd, void *addr, size_t length,
	   uint64_t iova, int access)
{
	return pin(&reg_mr_iova, pass_on_iova,
		   (struct verbs_request){ pd, addr, length, iova, .access = (unsigned)access },
		   __builtin_return_address(0));
}

VERBS_DOOR(struct ibv_mr *, reg_mr_iova2, "1.8", struct ibv_pd *pd, void *addr, size_t length,
	   uint64_t iova, unsigned access)
{
	return pin(&reg_mr_iova2, pass_on_iova,
		   (struct verbs_request){ pd, addr, length, iova, .access = access },
		   __builtin_return_address(0));
}

VERBS_DOOR(int, dereg_mr, "1.1", struct ibv_mr *mr)
{
	return cache && cache->is_proxy(mr) ? cache->dereg(mr) : NEXT(dereg_mr)(mr);
}

VERBS_DOOR(int, rereg_mr, "1.1", struct ibv_mr *mr, int flags, struct ibv_pd *pd, void *addr,
	   size_t length, int access)
{
	return (cache && cache->is_proxy(mr) ? cache->rereg : NEXT(rereg_mr))(mr, flags, pd, addr,
									      length, access);
}

VERBS_DOOR(struct ibv_pd *, alloc_pd, "1.1", struct ibv_context *context)
{
	struct ibv_pd *const pd = NEXT(alloc_pd)(context);

	if (pd && start_cache(__builtin_return_address(0)))
		cache->add_domain(pd);
	return pd;
}

VERBS_DOOR(int, dealloc_pd, "1.1", struct ibv_pd *pd)
{
	if (cache)
		cache->close_domain(pd);
	return NEXT(dealloc_pd)(pd);
}

VERBS_DOOR(void, unimport_pd, "1.10", struct ibv_pd *pd)
{
	if (cache)
		cache->close_domain(pd);
	NEXT(unimport_pd)(pd);
}

VERBS_DOOR(int, close_device, "1.1", struct ibv_context *context)
{
	if (cache)
		cache->close_device(context);
	return NEXT(close_device)(context);
}

/* The loader keeps one name for a file that is preloaded under two. */
static bool is_named(void)
{
	const char *preloads = getenv("LD_PRELOAD");
	Dl_info self;

	return (preloads && strstr(preloads, CACHE_ALIAS)) ||
	       (dladdr(&reg_mr, &self) && strstr(self.dli_fname, CACHE_ALIAS));
}

/* No lock, since a caller may hold the loader's. Threads that race get the same answer. */
static const struct verbs_cache *start_cache(const void *caller)
{
	static _Atomic bool is_decided;
	__typeof__(omh_bridge_verbs_cache) *open;

	if (is_decided)
		return cache;
	/* The bridge library reads the setting's value. */
	if ((is_named() || getenv("OMH_VERBS_CACHE")) &&
	    (open = door_bridge("omh_bridge_verbs_cache")))
		cache = open(&(struct verbs_next){ door_next(&reg_mr, caller),
						   door_next(&reg_mr_iova, caller),
						   door_next(&reg_mr_iova2, caller),
						   door_next(&dereg_mr, caller) },
			     is_named());
	is_decided = true;
	return cache;
}
