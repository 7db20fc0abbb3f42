/*
 * A real UCP context over TCP. From UCX 1.14, ucp_mem_map finds its region by the hit that is
 * inlined in libucp. Ten times, this maps a buffer five times and releases its pages unseen by UCX.
 */
#include <sys/mman.h>
#include <sys/syscall.h>
#include <ucp/api/ucp.h>
#include <unistd.h>

#include "runtime.h"

#define SIZE ((size_t)256 << 10)

int main(void)
{
	const ucp_params_t params = { .field_mask = UCP_PARAM_FIELD_FEATURES,
				      .features = UCP_FEATURE_RMA };
	const ucp_mem_map_params_t buffer = {
		.field_mask = UCP_MEM_MAP_PARAM_FIELD_ADDRESS | UCP_MEM_MAP_PARAM_FIELD_LENGTH,
		.address = mmap(NULL, SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1,
				0),
		.length = SIZE,
	};
	ucp_context_h context;
	ucp_mem_h handle;

	CHECK(buffer.address != MAP_FAILED && ucp_init(&params, NULL, &context) == UCS_OK);
	for (int use = 1; use <= 50; use++) {
		CHECK(ucp_mem_map(context, &buffer, &handle) == UCS_OK);
		CHECK(ucp_mem_unmap(context, handle) == UCS_OK);
		if (use % 5 == 0)
			CHECK(syscall(SYS_madvise, buffer.address, SIZE, MADV_DONTNEED) == 0);
	}
	ucp_cleanup(context);
	return 0;
}
