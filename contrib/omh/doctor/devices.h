/* The GPUs of this machine, for omh info and omh doctor. Runtimes are started only in children. */
#ifndef OMH_TOOL_DEVICES_H
#define OMH_TOOL_DEVICES_H

#include "contrib/omh/tool.h"

/* A row for each GPU, and one for each vendor that has none, saying why. */
json_t *devices_list(void);
/* Prints those rows, and drops them. */
void devices_print(json_t *list);
/* Tries the routes of each vendor that has a GPU, and appends a row for each to the list. Gives
 * the number that are unsafe. */
unsigned doctor_check_devices(json_t *routes);

#endif
