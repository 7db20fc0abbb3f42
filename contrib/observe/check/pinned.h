/* Pages that a runtime's cache may hold, and verbs keys. */
#ifndef OMH_CHECK_PINNED_H
#define OMH_CHECK_PINNED_H

#include "state.h"

int pinned_start(void);
void pinned_use(const struct use *use);
void pinned_released(uintptr_t start, uintptr_t end, unsigned flags);
void pinned_released_as(const struct release *release);

struct key {
	const void *domain;
	uint32_t number;
	uintptr_t shift; /* from an address in a work request to ours */
};
void pinned_add_key(const void *owner, const struct key *key, uintptr_t start, size_t length);
void pinned_remove_key(const void *owner);
/* The use's addresses are those of the work request. */
void pinned_post(const void *domain, uint32_t number, struct use use);

#endif
