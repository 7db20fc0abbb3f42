/*
 * A door is a runtime's function, defined again in the preload. It hands the call to the bridge
 * library, or to the real function if that library cannot be loaded.
 *
 * Every process of a login may load the preload, in a container too. So it uses only what glibc
 * 2.17 has, and loads nothing until a door is used.
 */
#ifndef OMH_PRELOAD_DOOR_H
#define OMH_PRELOAD_DOOR_H

#include <dlfcn.h>
#include <stdatomic.h>
#include <stddef.h>

/*
 * Exports function, whose name starts with door_, as symbol: "name@VERSION". A call that was linked
 * to that version binds to it. dlsym does not, so no program that asks takes the runtime for
 * present. For a runtime with no versions, use DOOR_UNVERSIONED, to which a weak reference binds
 * too. doors.map lists each version.
 */
#define DOOR(function, symbol)                                                                     \
	__asm__(".symver " #function ", " symbol);                                                 \
	__attribute__((visibility("default")))
#define DOOR_UNVERSIONED "@OMH_DOORS"

#define DOOR_CALLERS 16

/* Set the first three. A version is NULL if the runtime has none. */
struct door {
	const char *library; /* its file's name up to the first dot or dash: "libfabric" */
	const char *name, *version;

	void *_Atomic global; /* the real function, if it is the same for every caller */
	struct {
		const void *_Atomic caller;
		void *_Atomic next;
	} callers[DOOR_CALLERS];
};

void *door_find_next(struct door *door, const void *caller);

/* door_next, if that has been asked before for this caller. It calls nothing. */
static inline void *door_known_next(struct door *door, const void *caller)
{
	void *next = atomic_load_explicit(&door->global, memory_order_relaxed);

	if (__builtin_expect(next != NULL, 1))
		return next;
	for (size_t i = 0; i < DOOR_CALLERS; i++)
		if (door->callers[i].caller == caller)
			return door->callers[i].next;
	return NULL;
}

/*
 * The function that the code at caller would have called without us: that of a later preload, or of
 * its own copy of the runtime, however privately that was loaded. It stays loaded. NULL if there is
 * none. This and the next keep errno, and leave no error for dlerror.
 */
static inline void *door_next(struct door *door, const void *caller)
{
	void *next = door_known_next(door, caller);

	return next ? next : door_find_next(door, caller);
}
#define DOOR_NEXT(door) door_next(door, __builtin_return_address(0))

/* A symbol of the bridge library, which the first call loads from beside the preload, or NULL. */
void *door_bridge(const char *name);
/* Why the bridge library could not be loaded. NULL if it was, or if nothing has tried. */
const char *door_bridge_error(void);

#endif
