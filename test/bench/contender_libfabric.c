/*
 * libfabric's ofi_mr_cache with its default monitor, called as the verbs and efa providers call
 * it. No provider that runs without an adapter uses the cache and the library does not export it,
 * so its functions are found in the symbol table, and the layouts are those of 2.6 on x86-64.
 */
#include <dlfcn.h>
#include <elf.h>
#include <err.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <unistd.h>

#include "loops.h"

enum {
	KNOWN_VERSION = 2 << 16 | 6,
	MEMORY_KINDS = 6,
};

struct mr_info {
	struct iovec range;
	char device_fields[104]; /* zero for host memory */
};

struct mr_entry {
	struct mr_info info;
	char unused[40];
	void *key;
};

struct mr_cache {
	char unused_head[160];
	size_t entry_data_size;
	char unused_body[224];
	int (*add_region)(struct mr_cache *cache, struct mr_entry *entry);
	void (*delete_region)(struct mr_cache *cache, struct mr_entry *entry);
};

uint32_t fi_version(void);
int fi_getparams(void **params, int *count);

static struct mr_cache cache;
static const struct omh_registrar *registrar;
static int (*search)(struct mr_cache *cache, struct mr_info *info, struct mr_entry **entry);
static void (*release)(struct mr_cache *cache, struct mr_entry *entry);

INLINE void check(int error)
{
	if (error)
		errx(EXIT_FAILURE, "libfabric gave error %d", error);
}

INLINE void *cache_get(char *buffer, size_t length)
{
	/* Static, so that clearing it is not charged to the cache. */
	static _Thread_local struct mr_info info __attribute__((tls_model("initial-exec")));
	struct mr_entry *entry;

	info.range = (struct iovec){ buffer, length };
	check(search(&cache, &info, &entry));
	return entry;
}

INLINE void *cache_key(void *ref)
{
	return ((struct mr_entry *)ref)->key;
}

INLINE void cache_put(void *ref)
{
	release(&cache, ref);
}

static int add_region(struct mr_cache *owner, struct mr_entry *entry)
{
	(void)owner;
	return registrar->reg(registrar->context, entry->info.range.iov_base,
			      entry->info.range.iov_len, ACCESS, &entry->key);
}

static void delete_region(struct mr_cache *owner, struct mr_entry *entry)
{
	(void)owner;
	registrar->dereg(registrar->context, entry->key);
}

static void *find_in_symbol_table(const char *file, char *base, const char *name)
{
	const Elf64_Ehdr *header = (const void *)file;
	const Elf64_Shdr *sections = (const void *)(file + header->e_shoff);

	for (const Elf64_Shdr *table = sections; table < sections + header->e_shnum; table++) {
		if (table->sh_type != SHT_SYMTAB)
			continue;

		const Elf64_Sym *symbols = (const void *)(file + table->sh_offset);
		const char *names = file + sections[table->sh_link].sh_offset;

		for (size_t i = 0; i < table->sh_size / sizeof(*symbols); i++)
			if (strcmp(names + symbols[i].st_name, name) == 0)
				return base + symbols[i].st_value;
	}
	errx(EXIT_SKIP, "this libfabric is stripped of the symbol %s", name);
}

static void *find_hidden(const char *name)
{
	Dl_info library;
	struct stat status;

	if (!dladdr((void *)fi_version, &library))
		errx(EXIT_FAILURE, "cannot tell where libfabric is loaded");

	int fd = open(library.dli_fname, O_RDONLY);

	if (fd < 0 || fstat(fd, &status))
		err(EXIT_FAILURE, "%s", library.dli_fname);

	char *file = mmap(NULL, (size_t)status.st_size, PROT_READ, MAP_PRIVATE, fd, 0);

	if (file == MAP_FAILED)
		err(EXIT_FAILURE, "%s", library.dli_fname);

	void *address = find_in_symbol_table(file, library.dli_fbase, name);

	munmap(file, (size_t)status.st_size);
	close(fd);
	return address;
}

static void set_limit(const char *variable, size_t limit)
{
	char text[32];

	snprintf(text, sizeof(text), "%zu", limit < INT64_MAX ? limit : INT64_MAX);
	setenv(variable, text, 1);
}

static const char *cache_open(const struct contender_options *options)
{
	void *monitors[MEMORY_KINDS] = { NULL };
	int (*init)(void *domain, void **monitors, struct mr_cache *cache);
	void *params;
	int count;

	if (fi_version() != KNOWN_VERSION)
		errx(EXIT_SKIP, "libfabric %u.%u is not 2.6, whose layouts are known",
		     fi_version() >> 16, fi_version() & 0xffff);
	set_limit("FI_MR_CACHE_MAX_COUNT", options->max_regions);
	set_limit("FI_MR_CACHE_MAX_SIZE", options->max_bytes);
	check(fi_getparams(&params, &count)); /* the cheapest call that initialises the library */

	init = find_hidden("ofi_mr_cache_init");
	search = find_hidden("ofi_mr_cache_search");
	release = find_hidden("ofi_mr_cache_delete");
	monitors[0] = *(void **)find_hidden("default_monitor");
	registrar = options->registrar;
	cache.entry_data_size = sizeof(void *);
	cache.add_region = add_region;
	cache.delete_region = delete_region;
	check(init(NULL, monitors, &cache));
	return "libfabric 2.6";
}

const struct contender contender = { .open = cache_open, .loops = &loops };
