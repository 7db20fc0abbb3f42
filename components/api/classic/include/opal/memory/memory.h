/* Where programs of 2005 look for the memory hooks. */
#include "../memoryhooks/memory.h"
