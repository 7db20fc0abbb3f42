/*
 * Thread keys and fork handlers. Not from a hook.
 *
 * Where dlmopen has loaded this library, it has a libc of its own beside the program's. Each libc
 * runs only its own fork handlers, and numbers its own keys, yet the values of all keys are in one
 * array for each thread. So both libcs are told.
 */
#include <dlfcn.h>
#include <errno.h>
#include <link.h>

#include "base/os.h"

/* A later key's values are in a block that one libc would allocate and the other free. */
#define KEYS_IN_THREAD 32

typedef int key_create_fn(pthread_key_t *key, void (*destructor)(void *));
typedef int atfork_fn(void (*prepare)(void), void (*parent)(void), void (*child)(void),
		      void *object);

/* The program's, or NULL where those are ours. */
static key_create_fn *_Atomic programs_key_create;
static atfork_fn *_Atomic programs_atfork;

#if defined(__GLIBC__) && defined(__PIC__) && !defined(__PIE__)
/* The program comes first in its own namespace, and has no name. */
static int is_apart(struct dl_phdr_info *first, size_t size, void *unused)
{
	(void)size, (void)unused;
	return *first->dlpi_name ? 1 : -1;
}

/* Early, since it takes the loader's lock, which a caller of omh_init may be waiting under. */
__attribute__((constructor(101))) static void find_programs_libc(void)
{
	void *program;

	if (dl_iterate_phdr(is_apart, NULL) < 0 ||
	    !(program = dlmopen(LM_ID_BASE, NULL, RTLD_LAZY)))
		return;
	programs_key_create = dlsym(program, "pthread_key_create");
	programs_atfork = dlsym(program, "__register_atfork");
}
#endif

int omh_os_key_create(pthread_key_t *key, void (*destructor)(void *))
{
	key_create_fn *const create = programs_key_create;
	int error = pthread_key_create(key, destructor);
	pthread_key_t theirs;

	if (error || !create || (error = create(&theirs, destructor)))
		return error;
	/* Keys that are passed over stay taken: in our libc, they would alias the program's. */
	while (!error && *key != theirs && theirs < KEYS_IN_THREAD)
		error = *key < theirs ? pthread_key_create(key, destructor)
				      : create(&theirs, destructor);
	return error ? error : theirs < KEYS_IN_THREAD ? 0 : EAGAIN;
}

int omh_os_atfork(void (*prepare)(void), void (*parent)(void), void (*child)(void))
{
	atfork_fn *const atfork = programs_atfork;
	const int error = pthread_atfork(prepare, parent, child);

	return error || !atfork ? error : atfork(prepare, parent, child, NULL);
}
