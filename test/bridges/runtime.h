/* Two registration caches of a runtime, as the scenarios use them. */
#ifndef TEST_BRIDGES_RUNTIME_H
#define TEST_BRIDGES_RUNTIME_H

#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#define CACHES 2
#define THREADS 4

#define CHECK(condition)                                                                           \
	((condition) ? (void)0                                                                     \
		     : (fprintf(stderr, "%s:%d: failed: %s\n", __FILE__, __LINE__, #condition),    \
			_Exit(1)))

/* Each gets its number, from 1. */
static inline void in_threads(void *(*work)(void *))
{
	pthread_t workers[THREADS];

	for (uintptr_t i = 0; i < THREADS; i++)
		CHECK(pthread_create(&workers[i], NULL, work, (void *)(i + 1)) == 0);
	for (int i = 0; i < THREADS; i++)
		CHECK(pthread_join(workers[i], NULL) == 0);
}

/* This thread's processor time in nanoseconds, which other work on the machine disturbs least. */
static inline double thread_time(void)
{
	struct timespec time;

	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
	return (double)time.tv_sec * 1e9 + (double)time.tv_nsec;
}

/*
 * The runtime calls this whenever it registers memory, and keeps the result with the registration.
 * It adds one to registrations.
 */
uint32_t on_registration(const void *addr);
extern _Thread_local unsigned registrations;
/* How many registrations exist. Only libfabric counts them. */
extern _Atomic int pinned;

/* The bridge's attach call, where it has one. */
int runtime_attach(void);
/* False if the runtime refuses to create a cache. */
bool runtime_open(void);
void runtime_close(void);
void *runtime_get(int cache, void *addr, size_t length);
void runtime_put(int cache, void *handle);
/* What on_registration gave for it. */
uint32_t runtime_stamp(void *handle);

#endif
