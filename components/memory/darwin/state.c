/* What the hooks of the darwin component know of it. */
#include "darwin.h"

atomic_bool omh_darwin_is_open;
const struct omh_memory_component *omh_darwin_self;
