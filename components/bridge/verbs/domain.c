/* A list that only grows, so a registration reads it with no lock. Closed entries are used again.
 */
#include "domain.h"

#include <errno.h>
#include <pthread.h>
#include <stdlib.h>

#include "components/registrar/verbs/fork_trial.h"
#include "next.h"
#include "private.h"

struct counted_cache {
	struct omh_cache *_Atomic cache; /* made by the first registration that it can serve */
	enum omh_runtime runtime;	 /* of that registration */
	_Atomic uint64_t clashes;	 /* hits on a region that was lent, not yet reported */
	struct omh_counts reported;
};

struct domain {
	struct ibv_pd *_Atomic pd; /* NULL once closed */
	const struct ibv_context *context;
	struct counted_cache caches[2]; /* without and with relaxed ordering */
	struct domain *next;
};

struct key {
	struct ibv_mr *mr;
	_Atomic bool is_lent;
	bool is_counted; /* only whoever it is lent to uses this */
};

static struct domain *_Atomic domains;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER; /* for all but find */
static _Atomic bool has_declined;

void verbs_domain_decline(const char *why)
{
	if (!atomic_exchange(&has_declined, true))
		omh_warn("nothing more is cached beneath verbs", why);
}

static int reg(void *pd, void *addr, size_t length, unsigned access, void **result)
{
	struct key *key = calloc(1, sizeof(*key));
	int error;

	if (!key)
		return -ENOMEM;
	errno = 0;
	key->mr = verbs_next_register(pd, addr, length, access);
	if (key->mr) {
		*result = key;
		return 0;
	}
	error = -errno;
	free(key);
	return error ? error : -EIO;
}

static void dereg(void *pd, void *key)
{
	(void)pd;
	verbs_next.dereg_mr(((struct key *)key)->mr);
	free(key);
}

static struct domain *find(const struct ibv_pd *pd)
{
	struct domain *domain = domains;

	while (domain && domain->pd != pd)
		domain = domain->next;
	return domain;
}

static struct domain *unused_entry(void)
{
	struct domain *domain = find(NULL);

	if (!domain && (domain = calloc(1, sizeof(*domain)))) {
		domain->next = domains;
		domains = domain;
	}
	return domain;
}

void verbs_domain_add(struct ibv_pd *pd)
{
	struct domain *domain;

	if (find(pd))
		return;
	pthread_mutex_lock(&lock);
	if (!find(pd) && (domain = unused_entry())) {
		domain->context = pd->context;
		domain->pd = pd;
	}
	pthread_mutex_unlock(&lock);
}

static void create_cache(struct counted_cache *counted, const struct verbs_request *request)
{
	struct omh_registrar registrar = { .size = sizeof(registrar),
					   .reg = reg,
					   .dereg = dereg,
					   .context = request->pd,
					   .flags = OMH_REGISTRAR_DEREG_ANYWHERE };
	/* Verbs has no progress call in which freed memory could be unpinned. */
	const struct omh_cache_attr attr = { .size = sizeof(attr),
					     .registrar = &registrar,
					     .flags = OMH_CACHE_BACKGROUND,
					     .extra_access = request->access & ~VERBS_RIGHTS };
	struct omh_cache *cache;

	/* These take the loader's lock, under which a constructor may wait for ours. */
	if (trial_hides_pages(&registrar))
		registrar.flags |= OMH_REGISTRAR_DONTFORK;
	if (omh_init() || omh_cache_create(&attr, &cache)) {
		verbs_domain_decline(omh_last_error());
		return;
	}
	pthread_mutex_lock(&lock);
	if (!counted->cache) {
		counted->runtime = request->runtime;
		counted->reported = (struct omh_counts){ 0 };
		counted->cache = cache;
		cache = NULL;
	}
	pthread_mutex_unlock(&lock);
	if (cache)
		omh_cache_destroy(cache);
}

/* With the lock. The cache took each clash for a hit, though it cost a registration. */
static void count(struct counted_cache *counted)
{
	const struct omh_counts clashes = { .misses = atomic_exchange(&counted->clashes, 0) };

	counted->reported.hits += clashes.misses;
	omh_report_counts(counted->runtime, &clashes);
	omh_report_our_cache(counted->runtime, counted->cache, &counted->reported);
}

const struct ibv_mr *verbs_domain_lend(const struct verbs_request *request, struct verbs_loan *loan)
{
	struct domain *const domain = find(request->pd);
	struct counted_cache *counted;
	struct key *key;

	if (!domain)
		return NULL;
	counted = &domain->caches[!!(request->access & VERBS_RELAXED_ORDERING)];
	if (!counted->cache && !has_declined)
		create_cache(counted, request);
	if (!(loan->cache = counted->cache) ||
	    omh_cache_get(loan->cache, request->addr, request->length,
			  request->access & VERBS_RIGHTS, &loan->ref))
		return NULL;
	omh_report_seen(counted->runtime, OMH_SEEN_BENEATH_VERBS);
	key = omh_ref_key(loan->ref);
	/* Verbs never gives two live regions one key, and libfabric files its regions by key. */
	if (atomic_exchange(&key->is_lent, true)) {
		counted->clashes++;
		omh_cache_put(loan->cache, loan->ref);
		return NULL;
	}
	if (!key->is_counted && pthread_mutex_trylock(&lock) == 0) {
		key->is_counted = true;
		count(counted);
		pthread_mutex_unlock(&lock);
	}
	return key->mr;
}

void verbs_domain_take_back(const struct verbs_loan *loan)
{
	struct key *const key = omh_ref_key(loan->ref);

	atomic_store_explicit(&key->is_lent, false, memory_order_release);
	omh_cache_put(loan->cache, loan->ref);
}

static bool end_cache(struct counted_cache *counted, int (*end)(struct omh_cache *cache))
{
	if (!counted->cache)
		return true;
	count(counted);
	if (end(counted->cache))
		return false;
	counted->cache = NULL;
	omh_report_counts(counted->runtime,
			  &(struct omh_counts){ .pinned_bytes = -counted->reported.pinned_bytes });
	return true;
}

static void close_matching(const struct ibv_pd *pd, const struct ibv_context *context,
			   int (*end)(struct omh_cache *cache))
{
	pthread_mutex_lock(&lock);
	for (struct domain *domain = domains; domain; domain = domain->next)
		if (domain->pd && (pd ? domain->pd == pd : domain->context == context) &&
		    end_cache(&domain->caches[0], end) && end_cache(&domain->caches[1], end))
			domain->pd = NULL;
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

/* With the lock. Whether there is any cache. */
static bool for_each_cache(void (*act)(struct counted_cache *counted))
{
	bool any = false;

	for (struct domain *domain = domains; domain; domain = domain->next)
		for (size_t i = 0; i < 2; i++)
			if (domain->caches[i].cache) {
				act(&domain->caches[i]);
				any = true;
			}
	return any;
}

static void flush(struct counted_cache *counted)
{
	omh_cache_flush(counted->cache);
}

bool verbs_domain_flush_all(void)
{
	bool any;

	pthread_mutex_lock(&lock);
	any = for_each_cache(flush);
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
	for_each_cache(count);
	pthread_mutex_unlock(&lock);
}
