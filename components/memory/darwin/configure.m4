OMH_MEMORY_COMPONENT([darwin], [BUILT_IN], [
	AS_IF([test $omh_os != darwin], [why_not="it is for macOS"],
		[AC_CHECK_MEMBER([malloc_zone_t.malloc_type_malloc_with_options], [],
			[why_not="it needs the macOS 15 SDK or later"], [#include <malloc/malloc.h>])])])
