/*
 * The null registrar. With no pages behind its keys, it can neither go stale nor show staleness.
 * Any thread.
 */
#include <pthread.h>

#include "opal_memhooks_null.h"
#include "private.h"

static int null_reg(void *context, void *addr, size_t length, unsigned access, void **key)
{
	(void)context, (void)length, (void)access;
	*key = addr;
	return 0;
}

static void null_dereg(void *context, void *key)
{
	(void)context, (void)key;
}

static struct omh_bundled_registrar bundled = {
	.registrar = { .reg = null_reg,
		       .dereg = null_dereg,
		       .flags = OMH_REGISTRAR_DEREG_ANYWHERE },
};

static void join_bundle(void)
{
	omh_bundled_add(&bundled);
}

/* The core outlives a dlclose of this library, and must not keep a pointer into it. */
__attribute__((destructor)) static void leave_bundle(void)
{
	if (bundled.registrar.size)
		omh_bundled_remove(&bundled);
}

const struct omh_registrar *omh_null_registrar(void)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	pthread_once(&once, join_bundle);
	return &bundled.registrar;
}
