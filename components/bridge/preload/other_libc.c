/* glibc links these two into each caller, with a reference that musl cannot bind. See other_libc.h.
 */
#include <pthread.h>
#include <stdlib.h>

#ifdef __GLIBC__
typedef void handler_fn(void);

/* NOLINTBEGIN(bugprone-reserved-identifier) */
__attribute__((weak)) int __register_atfork(handler_fn *prepare, handler_fn *parent,
					    handler_fn *child, void *library);
__attribute__((weak)) int __cxa_at_quick_exit(handler_fn *handler, void *library);
/* NOLINTEND(bugprone-reserved-identifier) */

/* Neither names the library, which is never unloaded. */
int pthread_atfork(handler_fn *prepare, handler_fn *parent, handler_fn *child)
{
	return __register_atfork(prepare, parent, child, NULL);
}

int at_quick_exit(handler_fn *handler)
{
	return __cxa_at_quick_exit(handler, NULL);
}
#endif
