/* One trial: cache a buffer, release it by a route, take memory anew, and ask the cache again. */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "device_routes.h"

/* A GPU can take seconds to start, and a node may have eight. */
#define TIME_LIMIT_S 120

struct trial {
	const struct omh_vendor *vendor;
	const struct device_route *route;
	const struct device_subject *subject;
};

const struct device_route *device_routes_of(const struct omh_vendor *vendor)
{
	return vendor == &omh_cuda_vendor   ? cuda_routes
	       : vendor == &omh_rocm_vendor ? rocm_routes
					    : ze_routes;
}

const char *device_outcome_name(enum device_outcome outcome)
{
	return (const char *const[]){ "broken", "absent", "uncached", "fresh", "stale" }[outcome];
}

bool device_in_child(void (*fn)(const void *arg, void *result), const void *arg, void *result,
		     size_t size)
{
	void *shared = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	int status = -1;

	if (shared == MAP_FAILED)
		return false;
	memcpy(shared, result, size);
	fflush(NULL);
	const pid_t child = fork();

	if (child == 0) {
		alarm(TIME_LIMIT_S);
		dup2(STDERR_FILENO, STDOUT_FILENO); /* a driver's chatter would spoil the JSON */
		fn(arg, shared);
		_exit(EXIT_SUCCESS);
	}
	while (child > 0 && waitpid(child, &status, 0) < 0 && errno == EINTR)
		continue;
	memcpy(result, shared, size);
	munmap(shared, size);
	return status == 0;
}

static struct omh_cache *cache;

static int count(void *context, void *addr, size_t length, unsigned access, void **key)
{
	static uintptr_t serial;

	(void)context, (void)addr, (void)length, (void)access;
	*key = (void *)++serial;
	return 0;
}

static void ignore(void *context, void *key)
{
	(void)context, (void)key;
}

static bool start_counted(const struct omh_gpu *gpu)
{
	const struct omh_registrar registrar = { .size = sizeof(registrar),
						 .reg = count,
						 .dereg = ignore };
	const struct omh_cache_attr attr = { .size = sizeof(attr),
					     .registrar = &registrar,
					     .device = &gpu->device };

	return !omh_init() && !omh_cache_create(&attr, &cache);
}

static uint64_t use_counted(void *addr, size_t length)
{
	struct omh_ref *ref;

	if (omh_cache_get(cache, addr, length, OMH_ACCESS_REMOTE_READ, &ref))
		return 0;
	const uint64_t serial = (uintptr_t)omh_ref_key(ref);

	omh_cache_put(cache, ref);
	return serial;
}

const struct device_subject device_counted_cache = { start_counted, use_counted };

static bool open_buffer(const struct trial *trial, struct omh_buffer *buffer)
{
	buffer->length = trial->route->length ? trial->route->length : OMH_PIECES * OMH_PIECE;
	return !omh_gpu_open(trial->vendor, 0, &buffer->gpu) && !trial->vendor->enter(buffer);
}

/* Gives a socket on which another process sends handles, and whose closing ends that process. */
static int start_sharer(const struct trial *trial)
{
	struct omh_buffer buffer = { 0 };
	int ends[2];

	if (socketpair(AF_UNIX, SOCK_SEQPACKET, 0, ends))
		return -1;
	if (fork()) {
		close(ends[1]);
		return ends[0];
	}
	alarm(TIME_LIMIT_S);
	close(ends[0]);
	if (open_buffer(trial, &buffer))
		while (read(ends[1], &(char){ 0 }, 1) == 1 && !trial->vendor->allocate(&buffer) &&
		       !trial->route->share(&buffer) &&
		       write(ends[1], buffer.shared, sizeof(buffer.shared)) > 0)
			continue;
	_exit(EXIT_SUCCESS);
}

static int take(const struct trial *trial, int sharer, struct omh_buffer *buffer)
{
	if (trial->route->share && (send(sharer, "", 1, MSG_NOSIGNAL) != 1 ||
				    read(sharer, buffer->shared, sizeof(buffer->shared)) <= 0))
		return -EPIPE;
	return (trial->route->take ? trial->route->take : trial->vendor->allocate)(buffer);
}

static struct device_verdict conclude(enum device_outcome outcome, const char *why, int code)
{
	struct device_verdict verdict = { .outcome = outcome };

	snprintf(verdict.why, sizeof(verdict.why), code ? "%s failed with error %d" : "%s", why,
		 code);
	return verdict;
}

static struct device_verdict judge(const struct trial *trial, int sharer)
{
	omh_buffer_fn *const release =
		trial->route->release ? trial->route->release : trial->vendor->free;
	const struct device_subject *subject = trial->subject;
	struct omh_buffer buffer = { 0 };
	uint64_t first, second, third;
	int code;

	if (!open_buffer(trial, &buffer) || !subject->start(buffer.gpu))
		return conclude(DEVICE_ABSENT, "the GPU or the cache could not be opened", 0);
	if ((code = take(trial, sharer, &buffer)))
		return conclude(DEVICE_ABSENT, "taking such memory", code);
	void *const old = buffer.addr;

	if (!(first = subject->use(old, buffer.length)) ||
	    !(second = subject->use(old, buffer.length)))
		return conclude(DEVICE_BROKEN, omh_last_error(), 0);
	/* The descriptor goes with the child. */
	const struct omh_backing backing = trial->vendor->may_keep_freed
						   ? omh_buffer_backing(&buffer)
						   : (struct omh_backing){ .dmabuf = -1 };

	if ((code = release(&buffer)) || (code = take(trial, sharer, &buffer)))
		return conclude(DEVICE_ABSENT, "replacing the memory", code);
	if (!(third = subject->use(buffer.addr, buffer.length)))
		return conclude(DEVICE_BROKEN, omh_last_error(), 0);
	const enum device_outcome kept = first == second ? DEVICE_FRESH : DEVICE_UNCACHED;

	if (backing.dmabuf >= 0 && omh_buffer_is_backed_by(&buffer, backing))
		return conclude(kept, "the driver gave the same pages again", 0);
	struct device_verdict verdict =
		conclude(third == second ? DEVICE_STALE : kept,
			 buffer.addr == old ? "" : "the address was not reused", 0);

	verdict.reused = buffer.addr == old;
	return verdict;
}

static void run(const void *arg, void *verdict)
{
	const struct trial *trial = arg;
	const int sharer = trial->route->share ? start_sharer(trial) : -1;

	*(struct device_verdict *)verdict = judge(trial, sharer);
	if (sharer >= 0) {
		close(sharer);
		wait(NULL);
	}
}

struct device_verdict device_route_try(const struct omh_vendor *vendor,
				       const struct device_route *route,
				       const struct device_subject *subject)
{
	struct device_verdict verdict = { DEVICE_BROKEN, false, "the process crashed or hung" };

	device_in_child(run, &(struct trial){ vendor, route, subject }, &verdict, sizeof(verdict));
	return verdict;
}
