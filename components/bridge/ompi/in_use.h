/*
 * Says when a program frees a buffer that MPI is still using.
 *
 * grdma ends the job inside the release, for which it counts the uses of each registration. Our
 * hits write nothing shared, so the recent releases are noted here, and a use looks for its own
 * when it ends. A release that covers a whole registration also ends its hits, so one that is found
 * was made during the use. A later release can take its slot, and then nothing is said.
 */
#ifndef OMH_BRIDGE_OMPI_IN_USE_H
#define OMH_BRIDGE_OMPI_IN_USE_H

#include <stdatomic.h>

#include "abi.h"

#define OMH_RELEASE_SLOT_BITS 8

__attribute__((visibility("hidden"))) extern struct omh_noted_release {
	_Atomic uintptr_t start;
	_Atomic size_t length;
	_Atomic uint64_t number;
} omh_noted_releases[1 << OMH_RELEASE_SLOT_BITS];

static inline struct omh_noted_release *omh_release_slot(const void *start)
{
	return &omh_noted_releases[(uintptr_t)start * 0x9e3779b97f4a7c15u >>
				   (64 - OMH_RELEASE_SLOT_BITS)];
}

/* A release that Open MPI's own patcher reports. Hook context. */
void omh_note_release(const void *addr, size_t length);
/* How many have been noted. A registration keeps the count from when it was made. */
uint64_t omh_noted_count(void);

/* At the end of each use. If true, ask omh_diagnose_use. */
static inline bool omh_use_is_suspect(const struct abi_registration *registration)
{
	return atomic_load_explicit(&omh_release_slot(registration->base)->start,
				    memory_order_relaxed) == (uintptr_t)registration->base;
}

/* Warns, once, if the whole registration has been released since that count. */
void omh_diagnose_use(const struct abi_registration *registration, uint64_t since);

#endif
