/* The model adapter: a registrar over the io_uring one. adapter.h has the contract. */
#include "adapter.h"

#include <dlfcn.h>
#include <err.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "opal_memhooks_uring.h"

struct adapter adapter;

static struct omh_uring *uring;

struct key {
	uint64_t serial;
	size_t length;
	char *page;
	void *pin;
};

static int reg(void *context, const struct omh_registration *what, void **result)
{
	const struct omh_registrar *pins = omh_uring_registrar(uring);
	const size_t page = (size_t)getpagesize(), middle = what->length / 2 & -page;
	struct key key = { .length = what->length,
			   .page = vram_pages((char *)what->addr + middle) };
	uint64_t word = 0;
	int error;

	if (adapter.bar_size && adapter.bytes + what->length > adapter.bar_size)
		return -ENOMEM;
	if (what->dmabuf_fd >= 0 && (pread(what->dmabuf_fd, &word, sizeof(word),
					   (off_t)(what->dmabuf_offset + middle)) < 0 ||
				     memcmp(&word, key.page, sizeof(word)) != 0))
		errx(EXIT_FAILURE, "the dma-buf for %p has other bytes at its offset", what->addr);
	if ((error = pins->reg(pins->context, key.page, page, 0, &key.pin)))
		return error;
	key.serial = ++adapter.registrations;
	adapter.dmabufs += what->dmabuf_fd >= 0;
	adapter.bytes += key.length;
	*result = memcpy(malloc(sizeof(key)), &key, sizeof(key));
	return 0;
}

static void dereg(void *context, void *arg)
{
	const struct omh_registrar *pins = omh_uring_registrar(uring);
	struct key *key = arg;

	pins->dereg(pins->context, key->pin);
	adapter.bytes -= key->length;
	free(key);
}

const struct omh_registrar *adapter_open(void)
{
	static const struct omh_registrar registrar = { .size = sizeof(registrar),
							.reg_with = reg,
							.dereg = dereg,
							.flags = OMH_REGISTRAR_DMABUF };

	return omh_uring_open(&uring) ? NULL : &registrar;
}

uint64_t adapter_serial(const void *key)
{
	return ((const struct key *)key)->serial;
}

bool adapter_is_stale(const void *arg)
{
	const struct key *key = arg;
	uint64_t word;

	if (omh_uring_peek(uring, key->pin, key->page, sizeof(word), &word))
		errx(EXIT_FAILURE, "%s", omh_last_error());
	return memcmp(&word, key->page, sizeof(word)) != 0;
}

void *load_model(const char *file)
{
	char path[4096];
	void *library;

	snprintf(path, sizeof(path), "%s/%s", MODELS, file);
	if (!(library = dlopen(path, RTLD_NOW)))
		errx(EXIT_FAILURE, "%s", dlerror());
	return library;
}
