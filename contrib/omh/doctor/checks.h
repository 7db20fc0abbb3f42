/* The checks of omh doctor. Each records its findings with doctor_find. */
#ifndef OMH_DOCTOR_CHECKS_H
#define OMH_DOCTOR_CHECKS_H

#include "doctor.h"
#include "opal_memhooks.h"

int doctor_examine_mpi(const struct doctor_options *options);

/* Whether it caches now, and if not, why. The library must be open. */
bool doctor_check_hooks(const struct omh_totals *totals);
/* For when releases are seen, and still no route's buffer was kept. */
void doctor_blame_budget(void);

struct doctor_tally {
	unsigned ran, unsafe;
	unsigned promised, kept; /* of those that ran */
	unsigned unpromised;	 /* stale or missed, since nothing can see them */
	bool pinned;
};
/* Tries every route, and appends a row for each to the list. */
struct doctor_tally doctor_check_routes(json_t *list);
/* How many routes are unsafe beside another hook library. */
unsigned doctor_check_neighbours(bool caching);

void doctor_check_locked_memory(void);
void doctor_check_kernel(void);
void doctor_check_fabrics(void);
void doctor_check_locality(void);

#endif
