/* What a transport calls in one of our modules. */
#ifndef OMH_BRIDGE_OMPI_CALLS_H
#define OMH_BRIDGE_OMPI_CALLS_H

#include "cache.h"

/* Fills in every function but finalize. With keeps false, each get goes to the stock module. */
void omh_ompi_set_calls(struct abi_rcache *rcache, bool keeps);
/* Brings the process's record up to date with the module's counts. Too slow for a hit. */
void omh_ompi_report(struct module *module);

#endif
