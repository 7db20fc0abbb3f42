// Each form of new and delete gives one block event. The program names no symbol of ptmalloc's.
#include <new>

#include "expect.h"
#include "opal_memhooks.h"

struct alignas(4096) aligned {
	char bytes[8192];
};

static volatile int allocations, releases;

static void count(void *, size_t length, unsigned flags, void *counter)
{
	if (flags & OMH_EVENT_MALLOC && length >= sizeof(long))
		*(volatile int *)counter += 1;
}

template <typename type> static void use_each_form()
{
	type *volatile one = new type, *volatile many = new type[100];
	type *volatile quiet = new (std::nothrow) type;

	EXPECT(allocations == 3 && releases == 0);
	delete one;
	delete[] many;
	delete quiet;
	EXPECT(allocations == 3 && releases == 3);
	allocations = releases = 0;
}

int main()
{
	EXPECT(!omh_init() && omh_support() & OMH_SUPPORT_RELEASE);
	EXPECT(!omh_alloc_subscribe(count, (void *)&allocations));
	EXPECT(!omh_release_subscribe(count, (void *)&releases));
	use_each_form<long>();
	use_each_form<aligned>();
	return omh_finalize();
}
