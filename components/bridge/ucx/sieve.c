/* The pages that UCX may have cached. One leaves only with an event that empties the cache of it.
 */
#include "sieve.h"

#include <pthread.h>
#include <stdlib.h>

#include <ucs/datastruct/pgtable.h>

#include "components/bridge/job/bridge.h"
#include "page_set.h"

/* Reused but never freed, since an event for another cache may be passing it. */
struct omh_sieve {
	void *_Atomic rcache; /* NULL if unused */
	ucm_event_callback_t handler;
	struct omh_sieve *next;
	/* Gets that may have registered pages which are not in the set. Meanwhile all events pass.
	 */
	atomic_size_t unaccounted;
	struct omh_page_set pages;
};

static pthread_mutex_t opening = PTHREAD_MUTEX_INITIALIZER;
static struct omh_sieve *_Atomic sieves;

bool omh_sieve_needed(void)
{
	void (*version)(unsigned *major, unsigned *minor, unsigned *release) =
		omh_bridge_symbol("libucp", "ucp_get_version");
	unsigned major = 0, minor = 0, release;

	if (version)
		version(&major, &minor, &release);
	return major == 1 && minor >= 17 && minor <= 20;
}

struct omh_sieve *omh_sieve_of(const void *rcache)
{
	/* Pairs with the release in omh_sieve_open(). */
	struct omh_sieve *sieve = atomic_load_explicit(&sieves, memory_order_acquire);

	while (sieve && atomic_load_explicit(&sieve->rcache, memory_order_relaxed) != rcache)
		sieve = sieve->next;
	return sieve;
}

bool omh_sieve_open(void *rcache, ucm_event_callback_t handler)
{
	struct omh_sieve *sieve;

	pthread_mutex_lock(&opening);
	sieve = omh_sieve_of(NULL);
	if (!sieve && (sieve = calloc(1, sizeof(*sieve)))) {
		sieve->next = atomic_load_explicit(&sieves, memory_order_relaxed);
		/* Pairs with the acquire in omh_sieve_of(). */
		atomic_store_explicit(&sieves, sieve, memory_order_release);
	}
	if (sieve) {
		sieve->handler = handler;
		atomic_store_explicit(&sieve->rcache, rcache, memory_order_relaxed);
	}
	pthread_mutex_unlock(&opening);
	return sieve;
}

/* The pages that stay in the set cost the next cache one needless event each. */
void omh_sieve_close(struct omh_sieve *sieve)
{
	pthread_mutex_lock(&opening);
	atomic_store_explicit(&sieve->rcache, NULL, memory_order_relaxed);
	pthread_mutex_unlock(&opening);
}

void omh_sieve_handler(ucm_event_type_t type, ucm_event_t *event, void *rcache)
{
	struct omh_sieve *sieve = omh_sieve_of(rcache);
	uintptr_t first, last;
	ucm_event_t whole_pages;
	bool unsure;

	if (type != UCM_EVENT_VM_UNMAPPED || event->vm_unmapped.size == 0) {
		sieve->handler(type, event, rcache);
		return;
	}
	/* UCX's regions can be smaller than a page, and all those in a page must go with it. */
	first = (uintptr_t)event->vm_unmapped.address;
	if (__builtin_add_overflow(first, event->vm_unmapped.size - 1, &last))
		last = UINTPTR_MAX;
	first &= -OMH_PAGE_SET_UNIT;
	last |= OMH_PAGE_SET_UNIT - 1;
	/* Pairs with the release in omh_sieve_end_get(). */
	unsure = atomic_load_explicit(&sieve->unaccounted, memory_order_acquire);
	if (!omh_page_set_take(&sieve->pages, first, last) && !unsure)
		return;
	whole_pages.vm_unmapped.address = (void *)first;
	whole_pages.vm_unmapped.size = last - first + (last != UINTPTR_MAX);
	sieve->handler(type, &whole_pages, rcache);
}

void omh_sieve_begin_get(struct omh_sieve *sieve)
{
	/* The system call that pins pages orders this before their release. */
	atomic_fetch_add_explicit(&sieve->unaccounted, 1, memory_order_relaxed);
}

void omh_sieve_end_get(struct omh_sieve *sieve, const void *region)
{
	const ucs_pgt_region_t *bounds = region;

	/* Pairs with the acquire in omh_sieve_handler(). */
	if (!bounds || omh_page_set_add(&sieve->pages, bounds->start, bounds->end - 1))
		atomic_fetch_sub_explicit(&sieve->unaccounted, 1, memory_order_release);
}
