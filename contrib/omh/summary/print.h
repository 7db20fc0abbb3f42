/* omh summary's text. It is made from the document that --json prints, so the two agree. */
#ifndef OMH_SUMMARY_PRINT_H
#define OMH_SUMMARY_PRINT_H

#include <jansson.h>

void summary_print(const json_t *summary);

#endif
