/* Uses the allocator, then prints what became of each component and whether caching is on. */
#include <string.h>

#include "expect.h"
#include "opal_memhooks.h"

int main(void)
{
	struct omh_component_info info = { .size = sizeof(info) };
	struct omh_watcher *watcher;

	EXPECT(!omh_init());
	for (size_t size = 1; size < 50 << 20; size *= 3) {
		char *block = calloc(size, 1);

		EXPECT(block && !block[size - 1]);
		block = realloc(memset(block, 7, size), 2 * size);
		EXPECT(block && block[size - 1] == 7);
		free(block);
	}
	for (size_t i = 0; !omh_component_read(i, &info); i++)
		printf("%s %s: %s\n", info.name, info.active ? "on" : "off", info.reason);
	/* A blind process is warned of only when somebody wants to cache. */
	EXPECT(!omh_watcher_create(&watcher) && !omh_watcher_destroy(watcher));
	printf("caching %s\n", omh_support() & OMH_SUPPORT_RELEASE ? "on" : "off");
	return omh_finalize();
}
