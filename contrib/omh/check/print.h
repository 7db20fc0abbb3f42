/* The text form of omh check's document. */
#ifndef OMH_CHECK_PRINT_H
#define OMH_CHECK_PRINT_H

#include <jansson.h>

/* On stderr, in one write, since ranks share it. */
void check_print(const json_t *summary);

#endif
