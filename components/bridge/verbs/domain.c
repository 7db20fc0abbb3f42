/*
 * A list of caches that only grows, so a registration reads it with no lock; closed entries are
 * used again. A domain has two caches if its owner asks for relaxed ordering only at times.
 */
#include "domain.h"

#include <errno.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>

#include "components/registrar/verbs/fork_trial.h"
#include "next.h"
#include "owner.h"

struct domain {
	struct ibv_pd *_Atomic pd; /* NULL once closed; the rest is set first */
	unsigned extra_access;
	struct owner owner;
	struct omh_cache *cache; /* NULL where nothing is cached */
	uint64_t hits, misses;	 /* that the outcome has already */
	struct domain *next;
};

static struct domain *_Atomic domains;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER; /* for all but find */

static int domain_reg(void *pd, void *addr, size_t length, unsigned access, void **key)
{
	*key = verbs_next_register(pd, addr, length, (uintptr_t)addr, access);
	return *key ? 0 : errno ? -errno : -EIO;
}

static void domain_dereg(void *pd, void *key)
{
	(void)pd;
	verbs_next()->dereg_mr(key);
}

static struct omh_cache *create_cache(struct ibv_pd *pd, unsigned extra_access)
{
	struct omh_registrar registrar = {
		.size = sizeof(registrar),
		.reg = domain_reg,
		.dereg = domain_dereg,
		.context = pd,
		.flags = OMH_REGISTRAR_DEREG_ANYWHERE,
	};
	/* Verbs has no progress call in which freed memory could be unpinned. */
	const struct omh_cache_attr attr = { .size = sizeof(attr),
					     .registrar = &registrar,
					     .flags = OMH_CACHE_BACKGROUND,
					     .extra_access = extra_access };
	struct omh_cache *cache;

	if (trial_hides_pages(&registrar))
		registrar.flags |= OMH_REGISTRAR_DONTFORK;
	return omh_cache_create(&attr, &cache) ? NULL : cache;
}

static struct domain *find(const struct ibv_pd *pd, unsigned extra_access)
{
	struct domain *domain = domains;

	while (domain && (domain->pd != pd || (pd && domain->extra_access != extra_access)))
		domain = domain->next;
	return domain;
}

static struct domain *unused_entry(void)
{
	struct domain *domain = find(NULL, 0);

	if (!domain && (domain = calloc(1, sizeof(*domain)))) {
		domain->next = domains;
		domains = domain;
	}
	return domain;
}

static struct domain *open_domain(struct ibv_pd *pd, unsigned extra_access, const void *caller)
{
	const struct owner owner = verbs_owner_of(caller);
	struct domain *domain;

	/* That call and this take the loader's lock, under which a constructor may wait for ours.
	 */
	verbs_next();
	pthread_mutex_lock(&lock);
	domain = find(pd, extra_access);
	if (!domain && (domain = unused_entry())) {
		domain->extra_access = extra_access;
		domain->owner = owner;
		domain->hits = domain->misses = 0;
		if (owner.caching != CACHE_NOTHING &&
		    !(domain->cache = create_cache(pd, extra_access)))
			omh_outcome_fall_short(owner.outcome, OMH_UNPROTECTED,
					       "nothing is cached beneath verbs", omh_last_error());
		domain->pd = pd;
	}
	pthread_mutex_unlock(&lock);
	return domain;
}

struct omh_cache *verbs_domain_cache(struct ibv_pd *pd, unsigned access, const void *caller)
{
	const struct domain *domain = find(pd, access & ~VERBS_RIGHTS);

	if (!domain && !(domain = open_domain(pd, access & ~VERBS_RIGHTS, caller)))
		return NULL;
	if ((access & VERBS_REMOTE_RIGHTS) && domain->owner.caching != CACHE_ALL_RIGHTS)
		return NULL;
	if (domain->cache)
		omh_outcome_served(domain->owner.outcome);
	return domain->cache;
}

/* Domains of one owner share its outcome, so each adds what is new. */
static void count(struct domain *domain)
{
	struct omh_cache_stats stats = { .size = sizeof(stats) };

	if (!domain->cache || omh_cache_read_stats(domain->cache, &stats))
		return;
	domain->owner.outcome->hits += stats.hits - domain->hits;
	domain->owner.outcome->misses += stats.misses - domain->misses;
	domain->hits = stats.hits;
	domain->misses = stats.misses;
}

static void close_matching(const struct ibv_pd *pd, const struct ibv_context *context,
			   int (*end)(struct omh_cache *cache))
{
	pthread_mutex_lock(&lock);
	for (struct domain *domain = domains; domain; domain = domain->next) {
		if (!domain->pd || (domain->pd != pd && domain->pd->context != context))
			continue;
		count(domain);
		if (domain->cache && end(domain->cache))
			continue;
		domain->cache = NULL;
		domain->pd = NULL;
	}
	pthread_mutex_unlock(&lock);
}

void verbs_domain_close(const struct ibv_pd *pd)
{
	close_matching(pd, NULL, omh_cache_destroy);
}

void verbs_domain_close_device(const struct ibv_context *context)
{
	close_matching(NULL, context, omh_cache_abandon);
}

bool verbs_domain_flush_all(void)
{
	bool any = false;

	pthread_mutex_lock(&lock);
	for (const struct domain *domain = domains; domain; domain = domain->next)
		any |= domain->cache && omh_cache_flush(domain->cache) == 0;
	pthread_mutex_unlock(&lock);
	return any;
}

/* The child shares the parent's device files, so it must never deregister what it inherited. */
static void forget_in_child(void)
{
	domains = NULL;
	pthread_mutex_init(&lock, NULL);
}

__attribute__((constructor)) static void watch_forks(void)
{
	pthread_atfork(NULL, NULL, forget_in_child);
}

/* It gives up if the lock is busy: exit may have been called from a signal handler. */
__attribute__((destructor)) static void count_at_exit(void)
{
	if (pthread_mutex_trylock(&lock))
		return;
	for (struct domain *domain = domains; domain; domain = domain->next)
		count(domain);
	pthread_mutex_unlock(&lock);
}
