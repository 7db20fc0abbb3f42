/* A set of pages, exact to 4 KiB, that a hook can search and take from. It takes no lock. */
#ifndef OMH_BRIDGE_PAGE_SET_H
#define OMH_BRIDGE_PAGE_SET_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

#define OMH_PAGE_SET_UNIT ((uintptr_t)4096)
#define OMH_PAGE_SET_LEAVES ((uintptr_t)1 << 16)

/* Zeroed, it is empty. Each leaf is a bitmap of 4 GiB, and is never freed. */
struct omh_page_set {
	_Atomic uint64_t *_Atomic leaves[OMH_PAGE_SET_LEAVES];
};

/* Adds each page that the bytes from first to last touch. False if it cannot hold them all. */
bool omh_page_set_add(struct omh_page_set *set, uintptr_t first, uintptr_t last);
/* Takes those pages out, and tells whether there were any. Hook context. */
bool omh_page_set_take(struct omh_page_set *set, uintptr_t first, uintptr_t last);

#endif
