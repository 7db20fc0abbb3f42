/*
 * CUDA, ROCm and Level Zero GPUs, as devices for omh_cache_attr. No vendor's library is linked.
 *
 * Every call is thread-safe. Every int result is 0 or a negative errno, explained by
 * omh_last_error(). A device lasts as long as the process, and a GPU always gives the same one.
 */
#ifndef OPAL_MEMHOOKS_DEVICE_H
#define OPAL_MEMHOOKS_DEVICE_H

#include <opal_memhooks.h>

#ifdef __cplusplus
extern "C" {
#endif

/* These load and initialise the runtime, if the program has not. The first open of a GPU proves
 * on it that releases are seen; a kind of memory that fails the proof is served uncached.
 * -ENOENT: no driver. -ENODEV: no such GPU. -ENOTSUP: the runtime is too old. */
int omh_cuda_open(int ordinal, const struct omh_device **device);
int omh_rocm_open(int ordinal, const struct omh_device **device);
int omh_ze_open(int ordinal, const struct omh_device **device);

/* The GPU that owns addr, opened if need be, or NULL for the host. It asks only the runtimes that
 * the program has initialised. */
int omh_device_of(const void *addr, const struct omh_device **device);

#ifdef __cplusplus
}
#endif

#endif
