/* A model of libmalloc's zones, for the darwin component on Linux. */
/* A block is only a number, made of its zone and its size, so zones keep no state. */
#include "model.h"

#include <pthread.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/os.h"
#include "layout.h"

struct model model;
_Thread_local struct record record;

/* ---- The core ---- */

_Atomic unsigned omh_hook_audience = OMH_AUDIENCE_RELEASE | OMH_AUDIENCE_ALLOC;
static _Thread_local struct events brackets[8];
static uintptr_t probe;
static bool probe_seen;

static void note(struct events *events, uintptr_t start, size_t length, unsigned flags)
{
	*events = (struct events){ events->count + 1, flags, start, length };
}

omh_ticket omh_hook_release_begin(const struct omh_memory_component *from, uintptr_t start,
				  size_t length, unsigned flags)
{
	ck_assert(from == &omh_memory_darwin && !(flags & OMH_EVENT_MALLOC));
	note(&record.pages, start, length, flags);
	if (probe && probe - start < length)
		probe_seen = true;
	brackets[record.brackets] = record.pages;
	return record.brackets++;
}

void omh_hook_release_end(omh_ticket ticket)
{
	record.brackets--;
	ck_assert_uint_eq(ticket, record.brackets);
}

void omh_hook_release(const struct omh_memory_component *from, uintptr_t start, size_t length,
		      unsigned flags)
{
	ck_assert(from == &omh_memory_darwin && flags & OMH_EVENT_MALLOC);
	note(&record.frees, start, length, flags);
}

void omh_hook_alloc(uintptr_t start, size_t length, unsigned flags)
{
	note(&record.allocations, start, length, flags);
}

void omh_hook_lost(const struct omh_memory_component *from, const char *why)
{
	ck_assert(from == &omh_memory_darwin);
	model.lost = why;
}

void omh_probe_arm(uintptr_t start, size_t length)
{
	(void)length;
	probe = start;
	probe_seen = false;
}

bool omh_probe_seen(void)
{
	probe = 0;
	return probe_seen;
}

void *omh_os_map(size_t length)
{
	return mmap(NULL, length, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
}

void model_release(uintptr_t start, size_t length)
{
	bool bracketed = false;

	for (unsigned i = 0; i < record.brackets; i++)
		bracketed |= start >= brackets[i].start &&
			     start - brackets[i].start + length <= brackets[i].length;
	record.releases++;
	record.unbracketed += !bracketed;
}

/* ---- libmalloc ---- */

static malloc_zone_t *volatile zones[512];
static atomic_uint zone_count;
static pthread_mutex_t zones_lock = PTHREAD_MUTEX_INITIALIZER;

void malloc_zone_register(malloc_zone_t *zone)
{
	pthread_mutex_lock(&zones_lock);
	zones[zone_count] = zone;
	zone_count++;
	pthread_mutex_unlock(&zones_lock);
}

void malloc_zone_unregister(malloc_zone_t *zone)
{
	unsigned i = 0;

	pthread_mutex_lock(&zones_lock);
	while (zones[i] != zone)
		i++;
	zones[i] = zones[zone_count - 1];
	zone_count--;
	pthread_mutex_unlock(&zones_lock);
}

static bool owns(const malloc_zone_t *zone, const void *block)
{
	return (uintptr_t)block >> 52 == (uintptr_t)zone->reserved1;
}

static size_t zone_size(malloc_zone_t *zone, const void *block)
{
	malloc_zone_t *helper = zone->reserved2;

	if (owns(zone, block))
		return (uintptr_t)block >> 24 & 0xfffffff;
	return helper ? helper->size(helper, block) : 0;
}

/* 16 bytes short of a page, so that blocks straddle pages. */
static void *zone_malloc(malloc_zone_t *zone, size_t size)
{
	malloc_zone_t *helper = zone->reserved2;

	if (size >> 27)
		return NULL;
	if (helper && size > NANO_LIMIT)
		return helper->malloc(helper, size);
	return (void *)((uintptr_t)zone->reserved1 << 52 | ((size + 15) & -16ul) << 24 | 0xfff0);
}

static void zone_free(malloc_zone_t *zone, void *block)
{
	malloc_zone_t *helper = zone->reserved2;

	if (owns(zone, block))
		model_release((uintptr_t)block, zone_size(zone, block));
	else if (block)
		helper->free(helper, block);
}

static void *zone_realloc(malloc_zone_t *zone, void *block, size_t size)
{
	void *moved = zone_malloc(zone, size);

	if (moved)
		zone_free(zone, block);
	return moved;
}

static unsigned zone_batch_malloc(malloc_zone_t *zone, size_t size, void **blocks, unsigned count)
{
	for (unsigned i = 0; i < count - 1; i++)
		blocks[i] = zone->malloc(zone, size);
	return count - 1;
}

static void zone_batch_free(malloc_zone_t *zone, void **blocks, unsigned count)
{
	while (count--) {
		zone_free(zone, blocks[count]);
		blocks[count] = NULL;
	}
}

static void zone_free_definite_size(malloc_zone_t *zone, void *block, size_t size)
{
	ck_assert_uint_eq(size, zone_size(zone, block));
	zone_free(zone, block);
}

static void find_zone_and_free(void *block)
{
	unsigned i = 0;
	size_t size;

	while (!(size = zones[i]->size(zones[i], block)))
		i++;
	if (zones[i]->version >= 6 && zones[i]->free_definite_size)
		zones[i]->free_definite_size(zones[i], block, size);
	else
		zones[i]->free(zones[i], block);
}

static void zone_try_free_default(malloc_zone_t *zone, void *block)
{
	if (owns(zone, block))
		zone_free(zone, block);
	else
		find_zone_and_free(block);
}

void model_free(void *block)
{
	if (zones[0]->version >= 13 && zones[0]->try_free_default)
		zones[0]->try_free_default(zones[0], block);
	else
		find_zone_and_free(block);
}

static size_t zone_pressure_relief(malloc_zone_t *zone, size_t goal)
{
	model_release((uintptr_t)zone->reserved1 << 52, (size_t)1 << 52);
	return goal + 1;
}

/* The table stays, inaccessible, so that a late reader faults. */
static void zone_destroy(malloc_zone_t *zone)
{
	zone_pressure_relief(zone, 0);
	record.destroyed++;
	omh_darwin_protect(zone, 1, PROT_NONE);
}

#define GIVES(slot, is_right, result, ...)                                                         \
	static void *zone_##slot(malloc_zone_t *zone, __VA_ARGS__)                                 \
	{                                                                                          \
		ck_assert(is_right);                                                               \
		return result;                                                                     \
	}
#define BLOCK zone_malloc(zone, size)
GIVES(calloc, count == 1, BLOCK, size_t count, size_t size)
GIVES(valloc, size, BLOCK, size_t size)
GIVES(memalign, align == ALIGN, BLOCK, size_t align, size_t size)
GIVES(with_options, align == ALIGN && options == OPTIONS, BLOCK, size_t align, size_t size,
      uint64_t options)
GIVES(type_malloc, type == TYPE, BLOCK, size_t size, malloc_type_id_t type)
GIVES(type_calloc, count == 1 && type == TYPE, BLOCK, size_t count, size_t size,
      malloc_type_id_t type)
GIVES(type_realloc, type == TYPE, zone_realloc(zone, block, size), void *block, size_t size,
      malloc_type_id_t type)
GIVES(type_memalign, align == ALIGN && type == TYPE, BLOCK, size_t align, size_t size,
      malloc_type_id_t type)
GIVES(type_with_options, align == ALIGN && options == OPTIONS && type == TYPE, BLOCK, size_t align,
      size_t size, uint64_t options, malloc_type_id_t type)

malloc_zone_t *model_zone(unsigned version, malloc_zone_t *helper)
{
	static const unsigned added_in[] = { 5, 6, 8, 10, 13, 15, 16, 16, 16, 16, 16 };
	static atomic_uintptr_t made;
	const malloc_zone_t table = { (void *)++made,
				      helper,
				      zone_size,
				      zone_malloc,
				      zone_calloc,
				      zone_valloc,
				      zone_free,
				      zone_realloc,
				      zone_destroy,
				      "model",
				      zone_batch_malloc,
				      zone_batch_free,
				      NULL,
				      version,
				      zone_memalign,
				      zone_free_definite_size,
				      zone_pressure_relief,
				      NULL,
				      zone_try_free_default,
				      zone_with_options,
				      zone_type_malloc,
				      zone_type_calloc,
				      zone_type_realloc,
				      zone_type_memalign,
				      zone_type_with_options };
	size_t page = (size_t)getpagesize(), length = offsetof(malloc_zone_t, memalign);
	char *pages = omh_os_map(2 * page);

	for (size_t i = 0; i < sizeof(added_in) / sizeof(*added_in); i++)
		length += version >= added_in[i] ? sizeof(void *) : 0;
	memcpy(pages + page - length, &table, length);
	ck_assert(!mprotect(pages, page, PROT_READ) && !mprotect(pages + page, page, PROT_NONE));
	return (malloc_zone_t *)(pages + page - length);
}

void open_with(malloc_zone_t *zone)
{
	malloc_zone_register(zone);
	ck_assert_pstr_eq(omh_memory_darwin.open(), NULL);
}

/* ---- system.c ---- */

int (*model_interposed_munmap)(void *, size_t);

static void *host_realloc(void *block, size_t size)
{
	return zones[0]->realloc(zones[0], block, size);
}

static void unseen_free(void *block)
{
	(void)block;
}

const char *omh_darwin_prepare(void)
{
	return NULL;
}

void *omh_darwin_host_function(const char *name)
{
	if (!strcmp(name, "munmap"))
		return model.no_interposing ? munmap : model_interposed_munmap;
	if (!strcmp(name, "free"))
		return model.foreign_allocator ? unseen_free : model_free;
	return host_realloc;
}

unsigned omh_darwin_list_zones(malloc_zone_t *const **list)
{
	*list = (malloc_zone_t *const *)zones;
	return zone_count;
}

int omh_darwin_unprotect(void *start, size_t length)
{
	if (model.no_unprotecting)
		return -1;
	omh_darwin_protect(start, length, PROT_READ | PROT_WRITE);
	return PROT_READ;
}

void omh_darwin_protect(void *start, size_t length, int protection)
{
	size_t page = (size_t)getpagesize(), offset = (uintptr_t)start % page;

	ck_assert_uint_le(offset + length, page);
	ck_assert(!mprotect((char *)start - offset, page, protection));
}

bool omh_darwin_may_lose(uintptr_t start, size_t length)
{
	return model.stack - start < length;
}
