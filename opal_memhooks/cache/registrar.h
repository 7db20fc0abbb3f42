/* A caller's registrar, read and checked. Not from a hook. */
#ifndef OMH_REGISTRAR_H
#define OMH_REGISTRAR_H

#include "component.h"

int omh_registrar_read(struct omh_registrar *ours, const struct omh_registrar *theirs);

#endif
