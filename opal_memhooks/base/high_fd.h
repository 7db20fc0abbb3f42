/* Where the descriptors that we keep open in a host go. */
#ifndef OMH_HIGH_FD_H
#define OMH_HIGH_FD_H

/* No round number: bash takes a descriptor that is close-on-exec for its own, and undoes a
 * script's redirection to it, as in "exec 200>lock". It stays below the smallest usual limit. */
#define OMH_HIGH_FD 237

#endif
