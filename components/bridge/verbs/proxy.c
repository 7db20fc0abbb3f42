/* One array of proxies, whose pages are touched only as they are needed, and a stack of free ones.
 */
#include "proxy.h"

#include <stdatomic.h>

#define PROXIES 65536u
/* Added to the stack's top by each pop, so that a pop that raced with others fails. */
#define POP_COUNT ((uint64_t)1 << 32)

static struct proxy proxies[PROXIES];
static _Atomic uint32_t touched;
static _Atomic uint64_t top; /* in its low half, a free proxy's index plus one */

struct proxy *verbs_proxy_take(void)
{
	uint64_t old = top;
	uint32_t fresh = touched;

	while ((uint32_t)old) {
		struct proxy *proxy = &proxies[(uint32_t)old - 1];

		if (atomic_compare_exchange_weak(&top, &old,
						 (old & -POP_COUNT) + POP_COUNT + proxy->next_free))
			return proxy;
	}
	while (fresh < PROXIES)
		if (atomic_compare_exchange_weak(&touched, &fresh, fresh + 1))
			return &proxies[fresh];
	return NULL;
}

void verbs_proxy_give_back(struct proxy *proxy)
{
	const uint64_t link = (uint64_t)(proxy - proxies) + 1;
	uint64_t old = top;

	do
		atomic_store_explicit(&proxy->next_free, (uint32_t)old, memory_order_relaxed);
	while (!atomic_compare_exchange_weak(&top, &old, (old & -POP_COUNT) + link));
}

bool verbs_is_proxy(const struct ibv_mr *mr)
{
	return (uintptr_t)mr - (uintptr_t)proxies < sizeof(proxies);
}
