/*
 * A model adapter for the model GPUs. It pins the page in the middle of each registration with
 * io_uring, so a stale key reads old bytes, and it checks that a dma-buf holds the right ones.
 */
#ifndef ADAPTER_H
#define ADAPTER_H

#include "opal_memhooks.h"
#include "vram.h"

extern struct adapter {
	unsigned registrations, dmabufs; /* ever */
	size_t bytes;			 /* registered now */
	size_t bar_size;		 /* it refuses more than this; 0: no limit */
} adapter;

/* NULL where io_uring is denied. */
const struct omh_registrar *adapter_open(void);
uint64_t adapter_serial(const void *key);
/* Whether the key's pinned page has other bytes than the GPU has at that address now. */
bool adapter_is_stale(const void *key);

/* Loads a model driver from the build tree, where the runtime's own name will then find it. */
void *load_model(const char *file);

#endif
