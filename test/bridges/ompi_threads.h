/* Stands in for three headers that those of Open MPI 5.0 and 6.0 need, but do not install. */
#ifndef TEST_BRIDGES_OMPI_THREADS_H
#define TEST_BRIDGES_OMPI_THREADS_H

#include <pthread.h>

typedef pthread_mutex_t opal_thread_internal_mutex_t;
typedef pthread_cond_t opal_thread_internal_cond_t;
typedef pthread_key_t opal_tsd_key_t;
#define opal_thread_internal_mutex_lock pthread_mutex_lock
#define opal_thread_internal_mutex_trylock pthread_mutex_trylock
#define opal_thread_internal_mutex_unlock pthread_mutex_unlock

#endif
