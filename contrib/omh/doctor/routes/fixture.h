/* What the rows of the table share. */
#ifndef ROUTES_SCENE_H
#define ROUTES_SCENE_H

#include "routes.h"

/* Each part of the table ends with a row that has no name. */
extern const struct route allocator_routes[], call_routes[], loader_routes[], outside_routes[];

size_t scene_page(void);
/* The size of a buffer. */
size_t scene_unit(void);

/* Puts a buffer of that length at the first page boundary from start. */
void scene_place(struct route_scene *scene, void *start, size_t length);
/* Maps three units at base, the middle one being the buffer. As a route's prepare. */
const char *scene_map(struct route_scene *scene, int flags, int fd);
const char *scene_map_private(struct route_scene *scene);

/* Only what is owned is unmapped at the end, for another thread may have taken the rest. */
void scene_own(struct route_scene *scene, void *start, size_t length);
void scene_disown(struct route_scene *scene, const void *start, size_t length);
/* Maps and owns the range if it is vacant. */
bool scene_map_vacant(struct route_scene *scene, char *start, size_t length);
/* Whether the block, which the caller owns, contains the buffer. */
bool scene_is_within(const struct route_scene *scene, const void *block, size_t size);
/* Lets the scene's thread exit, and waits for it. Gives pthread_join's result. */
int scene_join(struct route_scene *scene);

/* A system call that never enters libc, with libc's way of failing. */
long scene_inline_call(long number, long a, long b, long c, long d, long e, long f);

#endif
