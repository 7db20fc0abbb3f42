/*
 * An rcache module of Open MPI that is our cache. Its keys are the transport's own registrations,
 * so a hit hands one out as it is. Behind it stands a stock module, for what we do not cache.
 */
#ifndef OMH_BRIDGE_OMPI_CACHE_H
#define OMH_BRIDGE_OMPI_CACHE_H

#include <pthread.h>

#include "ompi.h"

struct module {
	struct abi_rcache rcache;
	struct omh_cache *cache;
	atomic_bool stock_serves, stock_caches; /* has it ever */
	struct abi_rcache *stock;
	size_t since_offset; /* of our one field, behind the transport's */
	struct abi_transport transport;
	pthread_mutex_t reporting;
	struct omh_counts reported;
	_Atomic uint64_t made; /* registrations */
	struct module *next;
};

static inline struct module *module_of(struct abi_rcache *rcache)
{
	return (struct module *)rcache;
}

static inline struct abi_registration *fields_of(void *registration)
{
	return (void *)((char *)registration + omh_opal.registration_offset);
}

static inline uint64_t *since_of(const struct module *module, void *registration)
{
	return (void *)((char *)registration + module->since_offset);
}

/* Either way. The two give remote read and remote write each other's bit. */
static inline unsigned swap_rights(unsigned rights)
{
	return (rights & (ABI_LOCAL_WRITE | ABI_REMOTE_ATOMIC)) | (rights & ABI_REMOTE_READ) << 1 |
	       (rights & ABI_REMOTE_WRITE) >> 1;
}

#endif
