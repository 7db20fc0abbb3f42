/* What the mock libibverbs tells a test of its regions. */
#ifndef OMH_TEST_MOCK_VERBS_H
#define OMH_TEST_MOCK_VERBS_H

#include <stdbool.h>

#include <infiniband/verbs.h>

struct mock_region {
	struct ibv_mr mr;
	unsigned access;
	uint64_t iova;
	_Atomic bool is_live;
};

/* It is shared across fork, as a device is. */
struct mock_device {
	_Atomic unsigned registered, live;
	_Atomic size_t pinned;
	size_t limit; /* on pinned, if not 0 */
	bool hides_pages;
	struct mock_region regions[1 << 16]; /* by key */
};
extern struct mock_device *mock;

#endif
