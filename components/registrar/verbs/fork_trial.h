/* For the verbs registrar and the cache beneath verbs, which reach libibverbs in different ways. */
#ifndef OMH_VERBS_FORK_TRIAL_H
#define OMH_VERBS_FORK_TRIAL_H

#include <errno.h>
#include <stdbool.h>
#include <sys/mman.h>
#include <unistd.h>

#include "opal_memhooks.h"

/* Whether a page that is registered now becomes MADV_DONTFORK; true if that cannot be told. Like
 * any other registration, the trial ends the time for ibv_fork_init. */
static inline bool trial_hides_pages(const struct omh_registrar *registrar)
{
	const size_t page = (size_t)sysconf(_SC_PAGESIZE);
	void *pages =
		mmap(NULL, 3 * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	bool hidden = true;
	void *key = NULL;

	if (pages == MAP_FAILED)
		return true;
	if (registrar->reg(registrar->context, pages, page, 0, &key) == 0) {
		/* Hiding splits the mapping. This fails for want of room only if it is whole. */
		hidden = mremap(pages, 2 * page, 3 * page, 0) != MAP_FAILED || errno != ENOMEM;
		registrar->dereg(registrar->context, key);
	}
	munmap(pages, 3 * page);
	return hidden;
}

#endif
