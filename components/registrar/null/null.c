/*
 * The null registrar. With no pages behind its keys, it can neither go stale nor show staleness.
 * Any thread.
 */
#include "opal_memhooks_null.h"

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

const struct omh_registrar *omh_null_registrar(void)
{
	static const struct omh_registrar registrar = {
		.size = sizeof(registrar),
		.reg = null_reg,
		.dereg = null_dereg,
		.flags = OMH_REGISTRAR_DEREG_ANYWHERE,
	};

	return &registrar;
}
