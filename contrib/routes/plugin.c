/* The library that the loader's routes open. */
#include <sys/mman.h>

/* Room for an aligned buffer with the largest pages. */
char routes_plugin_data[5 << 16];

int routes_plugin_unmap(void *start, size_t length)
{
	return munmap(start, length);
}
