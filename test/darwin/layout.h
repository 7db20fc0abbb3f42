/* Compiled against both the model and the real SDK, so that the two cannot differ. */
#include <mach/mach.h>
#include <malloc/malloc.h>
#include <stddef.h>
#include <sys/mman.h>

#define AT(field, word) (offsetof(malloc_zone_t, field) == 8 * (word))
_Static_assert(AT(size, 2) && AT(malloc, 3) && AT(calloc, 4) && AT(valloc, 5) && AT(free, 6) &&
		       AT(realloc, 7) && AT(destroy, 8) && AT(batch_malloc, 10) &&
		       AT(batch_free, 11) && AT(version, 13) && AT(memalign, 14) &&
		       AT(free_definite_size, 15) && AT(pressure_relief, 16) &&
		       AT(claimed_address, 17) && AT(try_free_default, 18) &&
		       AT(malloc_with_options, 19) && AT(malloc_type_malloc, 20) &&
		       AT(malloc_type_calloc, 21) && AT(malloc_type_realloc, 22) &&
		       AT(malloc_type_memalign, 23) && AT(malloc_type_malloc_with_options, 24),
	       "the zone table");
