/* Everything that the core needs from a platform. None of it calls malloc or fires a hook. */
#ifndef OMH_OS_H
#define OMH_OS_H

#include <pthread.h>

#include "private.h"

/* Per-thread integers that a hook may touch. On macOS _Thread_local calls malloc. */
enum omh_thread_word {
	OMH_WORD_CALLBACK_DEPTH,
	OMH_WORD_IN_TRACE,
	OMH_THREAD_WORDS,
};
unsigned omh_os_word(enum omh_thread_word word);
void omh_os_set_word(enum omh_thread_word word, unsigned value);

/* Whether omh_os_barrier() will work: 0, a negative errno, or -ENOSYS where there is none. */
int omh_os_barrier_open(void);

/* As pthread_key_create and pthread_atfork, for every libc that the library must answer to. These
 * two may call malloc. */
int omh_os_key_create(pthread_key_t *key, void (*destructor)(void *));
int omh_os_atfork(void (*prepare)(void), void (*parent)(void), void (*child)(void));

/* Of a mixture, the later kind counts. */
enum omh_pages {
	OMH_PAGES_READABLE, /* and private: only a call of this process can take them */
	OMH_PAGES_SHARED,   /* in one shared mapping, which may take a witness */
	OMH_PAGES_FILE,	    /* they can go with no call here, and nothing would show it */
	OMH_PAGES_UNREADABLE,
	OMH_PAGES_MISSING,
};
/* Of whole pages. Where they are readable, it may widen the range to others that are. */
enum omh_pages omh_os_inspect(uintptr_t *start, uintptr_t *end);
/* Drops what that keeps open, at omh_finalize and in the child of a fork. */
void omh_os_inspect_close(void);

/* A second mapping of these shared pages, filled and then never touched, or 0. Hook context. */
uintptr_t omh_os_witness_open(uintptr_t start, size_t length);
void omh_os_witness_close(uintptr_t witness, size_t length);
/* Whether this part of a witness still has all its pages. Unless original is 0, also whether that
 * address still maps the same bytes of the same file. */
bool omh_os_witness_is_whole(uintptr_t start, size_t length, uintptr_t original);
/* Drops what that keeps open, like omh_os_inspect_close. */
void omh_os_witnesses_end(void);

/* How many threads are left once the main one has exited. Until then, or if unknown, 0. */
size_t omh_os_threads_left(void);

/* NULL, or how this system can replace pinned pages with no call that anything could see. */
const char *omh_os_loses_pins(void);
/* Whether the parent of a fork keeps the pages that it had pinned. */
bool omh_os_fork_keeps_pins(void);
/* Whether the environment comes from a less trusted user, as in a set-user-ID program. */
bool omh_os_is_privileged(void);
size_t omh_os_physical_memory(void);
/* Both in bytes, or SIZE_MAX: the memory of the control group, read from the files under root, and
 * what the process may pin. */
size_t omh_os_group_limit(const char *root);
size_t omh_os_pin_limit(void);

/* Hook context: adds one to a non-blocking eventfd, or writes as many bytes to a pipe. */
void omh_os_signal_fd(int fd);
/* Sleeps while the bell is zero, but may return early. */
void omh_os_await(_Atomic uint32_t *bell);

#endif
