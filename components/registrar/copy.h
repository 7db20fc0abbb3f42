/* For the bundled registrars that have both a reg and a reg_with. */
#ifndef OMH_REGISTRAR_COPY_H
#define OMH_REGISTRAR_COPY_H

#include <stdbool.h>

#include <opal_memhooks.h>

/* Whether a program has copied the registrar and replaced only its reg. A cache calls reg_with in
 * place of reg, so ours must pass the call on for that change to take effect. */
static inline bool has_another_reg(const struct omh_registrar *copy, __typeof__(copy->reg) reg,
				   __typeof__(copy->reg_with) reg_with)
{
	return copy && copy->reg && copy->reg != reg && copy->reg_with == reg_with;
}

#endif
