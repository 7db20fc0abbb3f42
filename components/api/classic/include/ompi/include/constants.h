/* Where programs of 2005 look for the result codes. */
#include "../constants.h"
