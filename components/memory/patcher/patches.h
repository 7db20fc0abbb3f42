/* The record of what is patched. Under the loader's lock, but for the list of texts. */
#ifndef OMH_PATCHES_H
#define OMH_PATCHES_H

#include <stdatomic.h>

#include "code.h"

/* The stubs of one object's sites share a page, which ends with OMH_OWN_CODE. */
#define OMH_BATCH 63
#define OMH_STUBS_SIZE ((size_t)(OMH_BATCH + 1) * OMH_STUB_SIZE)
#define OMH_TEXTS 64

#pragma GCC visibility push(hidden)

/*
 * The pages from the first to the last patch of each object; a free entry is empty. Hooks read
 * these relaxed and with no lock: a program cannot name an object's pages before it is loaded.
 */
struct omh_patched_text {
	_Atomic uintptr_t start, end;
};
extern struct omh_patched_text omh_patched_texts[OMH_TEXTS];
extern _Atomic size_t omh_patched_texts_used;

/* Makes room for sites that lie in one stretch of text, in order. False if there is none. */
bool omh_patches_reserve(const struct omh_site *sites, size_t count);
/* The stub that this site had before its patch was undone, or NULL. */
uint8_t *omh_patches_old_stub(const struct omh_site *site);
/* Before the site is redirected. A stub at the start of its mapping is unmapped with the patch. */
void omh_patches_add(const struct omh_site *site, uint8_t *stub);
/* For an object that is being unloaded. */
void omh_patches_forget(struct omh_span object);

/* Whether this code holds a site, for this number or any, that still leads to its stub. */
bool omh_patches_hold(struct omh_span code, long number);
/* Whether it has been patched, and every patch in it holds. */
bool omh_patches_cover(struct omh_span code);
bool omh_patches_is_stub(const uint8_t *address);

/* After a survey that found all well: a patch that is gone now was displaced, and is not missed. */
void omh_patches_review(void);
/* Of the rest: whether all can be read, and whether all of them hold too. */
bool omh_patches_are_readable(void);
bool omh_patches_are_whole(void);

#pragma GCC visibility pop

#endif
