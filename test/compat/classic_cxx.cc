// delete gives one callback, though the program calls neither malloc nor munmap and never reads
// what it allocates.
#include "ompi_config.h"

#include <vector>

#include "ompi/include/constants.h"
#include "opal/memoryhooks/memory.h"
#include "opal/runtime/opal.h"

#include "../components/expect.h"

static int large_releases;

static void count(void *, size_t length, void *)
{
	printf("%zu bytes go\n", length);
	large_releases += length >= 20000;
}

int main()
{
	EXPECT(opal_init() == OMPI_SUCCESS && opal_mem_free_is_supported());
	EXPECT(opal_mem_free_register_handler(count, NULL) == OMPI_SUCCESS);
	delete[] new char[10 << 20];
	EXPECT(large_releases == 1);
	delete new std::vector<double>(5000);
	EXPECT(large_releases == 2);
	EXPECT(opal_mem_free_unregister_handler(count) == OMPI_SUCCESS);
	return opal_finalize();
}
