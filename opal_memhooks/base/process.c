/* Facts about the process. init.c writes them, under the life-cycle lock. */
#include "base/process.h"

/* The least that any platform has, until omh_init knows better. */
size_t omh_page_size = 4096;
bool omh_has_barrier;
unsigned omh_generation;
