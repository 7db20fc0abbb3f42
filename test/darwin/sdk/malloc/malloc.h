/* The model's stand-in for the zone table. layout.h holds it to the real one. */
#ifndef MODEL_MALLOC_H
#define MODEL_MALLOC_H

#include <mach/mach.h>
#include <stddef.h>

typedef unsigned long long malloc_type_id_t;
typedef struct malloc_zone malloc_zone_t;

struct malloc_zone {
	void *reserved1, *reserved2;
	size_t (*size)(malloc_zone_t *, const void *);
	void *(*malloc)(malloc_zone_t *, size_t);
	void *(*calloc)(malloc_zone_t *, size_t, size_t);
	void *(*valloc)(malloc_zone_t *, size_t);
	void (*free)(malloc_zone_t *, void *);
	void *(*realloc)(malloc_zone_t *, void *, size_t);
	void (*destroy)(malloc_zone_t *);
	const char *zone_name;
	unsigned (*batch_malloc)(malloc_zone_t *, size_t, void **, unsigned);
	void (*batch_free)(malloc_zone_t *, void **, unsigned);
	void *introspect;
	unsigned version;
	void *(*memalign)(malloc_zone_t *, size_t, size_t);
	void (*free_definite_size)(malloc_zone_t *, void *, size_t);
	size_t (*pressure_relief)(malloc_zone_t *, size_t);
	boolean_t (*claimed_address)(malloc_zone_t *, void *);
	void (*try_free_default)(malloc_zone_t *, void *);
	void *(*malloc_with_options)(malloc_zone_t *, size_t, size_t, uint64_t);
	void *(*malloc_type_malloc)(malloc_zone_t *, size_t, malloc_type_id_t);
	void *(*malloc_type_calloc)(malloc_zone_t *, size_t, size_t, malloc_type_id_t);
	void *(*malloc_type_realloc)(malloc_zone_t *, void *, size_t, malloc_type_id_t);
	void *(*malloc_type_memalign)(malloc_zone_t *, size_t, size_t, malloc_type_id_t);
	void *(*malloc_type_malloc_with_options)(malloc_zone_t *, size_t, size_t, uint64_t,
						 malloc_type_id_t);
};

void malloc_zone_register(malloc_zone_t *zone);
void malloc_zone_unregister(malloc_zone_t *zone);

#endif
