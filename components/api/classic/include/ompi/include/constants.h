/* Its place in 2005. */
#include "../constants.h"
