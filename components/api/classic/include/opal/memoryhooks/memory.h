/* Both generations of Open MPI's classic memory hooks. Every int result is an OPAL_* code. */
#ifndef OMH_COMPAT_MEMORY_H
#define OMH_COMPAT_MEMORY_H

#include <stdbool.h>
#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

/* ---- Open MPI 1.1 and 1.2 ---- */

#define OPAL_MEMORY_FREE_SUPPORT 1
#define OPAL_MEMORY_MALLOC_SUPPORT 2
#define OPAL_MEMORY_CHUNK_SUPPORT 4 /* pages as they go, not each free */
#define OPAL_MEMORY_MMAP_SUPPORT 8

/* from_alloc is false only for the program's own munmap and kin. */
typedef void(opal_mem_hooks_callback_fn_t)(void *buf, size_t length, void *data, bool from_alloc);

int opal_mem_hooks_init(void);
int opal_mem_hooks_finalize(void);
/* OPAL_MEMORY_* bits. */
int opal_mem_hooks_support_level(void);

int opal_mem_hooks_register_alloc(opal_mem_hooks_callback_fn_t *fn, void *data);
int opal_mem_hooks_register_release(opal_mem_hooks_callback_fn_t *fn, void *data);
int opal_mem_hooks_unregister_alloc(opal_mem_hooks_callback_fn_t *fn);
int opal_mem_hooks_unregister_release(opal_mem_hooks_callback_fn_t *fn);

/* For a program that is its own source of events. */
void opal_mem_hooks_set_support(int support);
void opal_mem_hooks_alloc_hook(void *buf, size_t length, bool from_alloc);
void opal_mem_hooks_release_hook(void *buf, size_t length, bool from_alloc);

/* ---- 2005 ---- */

typedef void(opal_mem_free_unpin_fn_t)(void *buf, size_t length, void *data);

int opal_mem_free_init(void);
int opal_mem_free_finalize(void);
bool opal_mem_free_is_supported(void);
int opal_mem_free_register_handler(opal_mem_free_unpin_fn_t *fn, void *data);
int opal_mem_free_unregister_handler(opal_mem_free_unpin_fn_t *fn);
void opal_mem_free_set_free_support(int support);
void opal_mem_free_release_hook(void *buf, size_t length);

#ifdef __cplusplus
}
#endif

#endif
