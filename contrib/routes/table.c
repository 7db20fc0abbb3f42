/* The table as a whole. */
#include <stdio.h>

#include "routes.h"

const struct route *route_at(size_t index)
{
	static const struct route *const parts[] = { allocator_routes, call_routes, loader_routes,
						     outside_routes, NULL };

	for (size_t part = 0; parts[part]; part++)
		for (const struct route *route = parts[part]; route->name; route++)
			if (index-- == 0)
				return route;
	return NULL;
}

const char *route_label(const struct route *route, char label[ROUTE_LABEL_SIZE])
{
	static const char *const ways[] = { "", " [syscall()]", " [outside libc]",
					    " [generated code]" };

	snprintf(label, ROUTE_LABEL_SIZE, "%s%s", route->name, ways[route->way]);
	return label;
}

/* Where userfaultfd sends no event, only a hook can see the call. */
bool route_is_promised(const struct route *route, bool has_patcher)
{
	return !(route->flags & ROUTE_SILENT) || route->way < ROUTE_BY_KERNEL ||
	       (route->way == ROUTE_BY_KERNEL && has_patcher && !(route->flags & ROUTE_NO_CALL));
}
