/* Its place in 2005. */
#include "../memoryhooks/memory.h"
