/* Finds the GPU runtimes that the program has loaded, and asks them. Any thread, no lock held. */
#include "runtimes.h"

#include <dlfcn.h>
#include <errno.h>
#include <link.h>
#include <pthread.h>
#include <string.h>

static struct omh_runtime *const runtimes[] = { &omh_cuda_runtime, &omh_rocm_runtime,
						&omh_ze_runtime };
#define RUNTIMES (sizeof(runtimes) / sizeof(runtimes[0]))

/* Never held across a call of the loader, whose own lock a constructor holds while it calls us. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static _Atomic bool any_is_bound;

/* The child cannot use its parent's GPU, and another thread may have held the runtime's locks. */
static void forked(void)
{
	lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
	for (size_t i = 0; i < RUNTIMES; i++)
		runtimes[i]->is_inherited = runtimes[i]->is_awake;
}

int omh_runtime_bind(struct omh_runtime *runtime, int flags, const char **lacks)
{
	void *calls[OMH_CALLS_MAX], *library;
	size_t count;

	if (runtime->is_bound)
		return 0;
	library = dlopen(runtime->library, RTLD_LAZY | flags);
	if (!library)
		return -ENOENT;
	for (count = 0; runtime->names[count]; count++) {
		calls[count] = dlsym(library, runtime->names[count]);
		if (!calls[count] && count < runtime->essential) {
			*lacks = runtime->names[count];
			dlclose(library);
			return -ENOTSUP;
		}
	}
	if (!atomic_exchange(&any_is_bound, true))
		pthread_atfork(NULL, NULL, forked);
	pthread_mutex_lock(&lock);
	if (!runtime->is_bound)
		memcpy(runtime->calls, (const void *)calls, count * sizeof(calls[0]));
	runtime->is_bound = true;
	pthread_mutex_unlock(&lock);
	return 0;
}

struct survey {
	unsigned long long known, loads; /* the loader's count, at the last look and now */
	bool found[RUNTIMES];
};

static int note(struct dl_phdr_info *object, size_t size, void *arg)
{
	const char *slash = strrchr(object->dlpi_name, '/');
	const char *name = slash ? slash + 1 : object->dlpi_name;
	struct survey *survey = arg;

	(void)size;
	survey->loads = object->dlpi_adds;
	if (survey->loads == survey->known)
		return 1;
	for (size_t i = 0; i < RUNTIMES; i++) {
		/* The file may have another version at the end of its name, or none. */
		survey->found[i] |= !strncmp(name, runtimes[i]->library,
					     strlen(runtimes[i]->library) - strlen(".1"));
		if (runtimes[i]->notice)
			runtimes[i]->notice(name);
	}
	return 0;
}

void omh_runtimes_look(void)
{
	static _Atomic unsigned long long known;
	struct survey survey = { .known = known };
	const int saved_errno = errno;
	const char *lacks;

	dl_iterate_phdr(note, &survey);
	for (size_t i = 0; i < RUNTIMES; i++)
		if (survey.found[i])
			omh_runtime_bind(runtimes[i], RTLD_NOLOAD, &lacks);
	if (survey.loads != survey.known)
		known = survey.loads;
	errno = saved_errno;
}

struct omh_runtime *omh_runtimes_find(const void *addr, int *ordinal)
{
	for (size_t i = 0; i < RUNTIMES; i++) {
		struct omh_runtime *runtime = runtimes[i];

		if (!runtime->is_bound || runtime->is_inherited)
			continue;
		*ordinal = runtime->owner(addr);
		if (*ordinal != OMH_OWNER_ASLEEP && !runtime->is_awake)
			runtime->is_awake = true;
		if (*ordinal >= 0)
			return runtime;
	}
	return NULL;
}

bool omh_runtimes_own(uintptr_t start, uintptr_t end, uint64_t files)
{
	static _Atomic uint64_t files_at_look;
	int ordinal;

	/* A look takes a lock of the loader, which most misses are thus spared. */
	if (files != files_at_look) {
		omh_runtimes_look();
		files_at_look = files;
	}
	return any_is_bound && (omh_runtimes_find((void *)start, &ordinal) ||
				omh_runtimes_find((void *)(end - 1), &ordinal));
}
