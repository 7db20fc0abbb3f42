/* A list of classic callbacks. Unlike a subscriber, one may change the list while it runs. */
#ifndef OMH_HANDLERS_H
#define OMH_HANDLERS_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>

#define OMH_MAX_HANDLERS 64

typedef void omh_any_fn(void);

struct omh_handlers {
	_Atomic size_t used;
	struct omh_handler {
		_Atomic unsigned removals;
		omh_any_fn *_Atomic fn;
		void *_Atomic data;
		_Atomic bool takes_from_alloc;
	} slots[OMH_MAX_HANDLERS];
};

/* Writers exclude one another. Both give an OPAL_* code. */
int omh_handlers_add(struct omh_handlers *list, omh_any_fn *fn, void *data, bool takes_from_alloc);
int omh_handlers_remove(struct omh_handlers *list, omh_any_fn *fn);
void omh_handlers_clear(struct omh_handlers *list);

/* Hook context; keeps errno. */
void omh_handlers_call(struct omh_handlers *list, void *buf, size_t length, bool from_alloc);

#endif
