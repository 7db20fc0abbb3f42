/* A caller's registrar, read, checked and called. Not from a hook. */
#ifndef OMH_REGISTRAR_H
#define OMH_REGISTRAR_H

#include "base/error.h"
#include "cache/cache.h"

int omh_registrar_read(struct omh_registrar *ours, const struct omh_registrar *theirs);

/* The calls of reg and dereg that this thread is in. Values, not a chain of frames: user-level
 * threads may leave them in any order. */
extern OMH_TLS struct omh_registrar_calls {
	unsigned depth;
	unsigned set; /* 1 + the id of the innermost dereg's cache */
} omh_registrar_calls;

/* The rarer parts of omh_run_reg. */
int omh_run_reg_with(const struct omh_cache *cache, const struct omh_region *region, void *argument,
		     void **key);
int omh_explain_refusal(const struct omh_cache *cache, const struct omh_region *region,
			const char *function, int error, unsigned serial);

/* Both with no lock held. reg's failure is a negative errno, with a sentence. */
static OMH_INLINE int omh_run_reg(const struct omh_cache *cache, struct omh_region *region,
				  const struct omh_request *request)
{
	const struct omh_registrar *const registrar = &cache->registrar;
	const unsigned serial = omh_error_serial();
	void **const key = &omh_ref_of(region)->key;
	int error;

	*key = NULL;
	omh_registrar_calls.depth++;
	error = registrar->reg_with
			? omh_run_reg_with(cache, region, request->argument, key)
			: registrar->reg(registrar->context, (void *)omh_region_base(region),
					 omh_region_length(region),
					 region->access | cache->extra_access, key);
	omh_registrar_calls.depth--;
	if (unlikely(error))
		return omh_explain_refusal(cache, region, request->function, error, serial);
	omh_trace_region(cache, OMH_TRACE_REGISTER, region);
	return 0;
}

static OMH_INLINE void omh_run_dereg(const struct omh_cache *cache, const struct omh_region *region)
{
	const unsigned outer_set = omh_registrar_calls.set;

	omh_trace_region(cache, OMH_TRACE_DEREGISTER, region);
	omh_registrar_calls.set = cache->set.id + 1;
	omh_registrar_calls.depth++;
	cache->registrar.dereg(cache->registrar.context, omh_ref_of(region)->key);
	omh_registrar_calls.depth--;
	omh_registrar_calls.set = outer_set;
}

#endif
