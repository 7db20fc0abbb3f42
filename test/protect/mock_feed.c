/* A preload that leaves the outcome of a bridge which feeds UCX, in whatever process loads it. */
#include "components/bridge/job/outcome.h"

__attribute__((constructor)) static void feed(void)
{
	omh_outcome_set(omh_outcome_open("ucx", "UCX"), OMH_FED);
}
