/* What a program written for Open MPI's classic memory hooks includes first. */
#ifndef OMH_COMPAT_OMPI_CONFIG_H
#define OMH_COMPAT_OMPI_CONFIG_H

#include <features.h>

/* glibc tells the optimiser that free and munmap never call back into the program. Here they do. */
#undef __LEAF
#undef __LEAF_ATTR
#define __LEAF
#define __LEAF_ATTR

#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>

#endif
