/* The list of classic callbacks. Calling it is hook context: no lock, and no allocation. */
#include "handlers.h"

#include <errno.h>

#include "include/ompi/constants.h"
#include "include/opal/memoryhooks/memory.h"

static struct omh_handler *find(struct omh_handlers *list, omh_any_fn *fn)
{
	for (size_t i = 0; i < list->used; i++)
		if (list->slots[i].fn == fn)
			return &list->slots[i];
	return NULL;
}

int omh_handlers_add(struct omh_handlers *list, omh_any_fn *fn, void *data, bool takes_from_alloc)
{
	struct omh_handler *slot = find(list, NULL);

	if (find(list, fn))
		return OPAL_EXISTS;
	if (!slot && list->used == OMH_MAX_HANDLERS)
		return OPAL_ERR_OUT_OF_RESOURCE;
	if (!slot)
		slot = &list->slots[list->used++];
	slot->data = data;
	slot->takes_from_alloc = takes_from_alloc;
	slot->fn = fn;
	return OPAL_SUCCESS;
}

static void empty(struct omh_handler *slot)
{
	slot->fn = NULL;
	slot->removals++;
}

int omh_handlers_remove(struct omh_handlers *list, omh_any_fn *fn)
{
	struct omh_handler *slot = fn ? find(list, fn) : NULL;

	if (!slot)
		return OPAL_ERR_NOT_FOUND;
	empty(slot);
	return OPAL_SUCCESS;
}

void omh_handlers_clear(struct omh_handlers *list)
{
	for (size_t i = 0; i < list->used; i++)
		empty(&list->slots[i]);
}

void omh_handlers_call(struct omh_handlers *list, void *buf, size_t length, bool from_alloc)
{
	const int saved = errno;

	for (struct omh_handler *slot = list->slots; slot < list->slots + list->used; slot++) {
		const unsigned removals = slot->removals;
		omh_any_fn *const fn = slot->fn;
		void *const data = slot->data;
		const bool takes_from_alloc = slot->takes_from_alloc;

		/* After a removal, data may belong to the slot's next handler. */
		if (!fn || removals != slot->removals)
			continue;
		if (takes_from_alloc)
			((opal_mem_hooks_callback_fn_t *)fn)(buf, length, data, from_alloc);
		else
			((opal_mem_free_unpin_fn_t *)fn)(buf, length, data);
	}
	errno = saved;
}
