/* For the reader: each function steps over blanks and what it takes, and says whether it could. */
#ifndef OMH_SCAN_H
#define OMH_SCAN_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

bool take(const char **at, const char *token);
/* Decimal, or hexadecimal after 0x. Unlike strtoull it takes no sign and no octal. */
bool take_number(const char **at, uint64_t limit, uint64_t *value);
/* Decodes up to the next comma, and keeps what fits. */
void take_name(const char **at, char *name, size_t size);

#endif
