/* From an address in a program's file to function, file and line, for the commands of omh. */
#ifndef OMH_SYMBOLS_H
#define OMH_SYMBOLS_H

#include <jansson.h>
#include <stdbool.h>
#include <stdint.h>

/*
 * A new object for the call that returns to this offset, as run/site.h gives it. It has "module",
 * "offset" and "text", and "function", "file" and "line" as far as the file tells them. The text is
 * "send_halo at halo.c:12", or "send_halo (app+0x11a9)", or for a stripped program "app+0x11a9".
 */
json_t *symbols_place(const char *module, uint64_t offset);
/* The same without reading the file, for one that has changed since it ran. */
json_t *symbols_bare_place(const char *module, uint64_t offset);
/* Containers and allocators from such a file are in the program, but are not its lines. */
bool symbols_is_system_header(const char *file);

#endif
