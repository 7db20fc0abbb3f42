/* This library's cache, as the subject of a trial. */
#include <errno.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "fixture.h"

static struct omh_cache *cache;

static void on_release(void *addr, size_t length, unsigned flags, void *arg)
{
	(void)arg;
	route_heard(addr, length, flags & OMH_EVENT_LATE);
}

static const char *start(const void *listening)
{
	const struct omh_cache_attr attr = { .size = sizeof(attr),
					     .registrar = route_pins_registrar() };

	if (omh_init() || omh_cache_create(&attr, &cache) ||
	    (listening && omh_release_subscribe(on_release, NULL)))
		return omh_last_error();
	return NULL;
}

static int trusts(struct route_span buffer)
{
	struct omh_ref *ref;
	int error =
		omh_cache_lookup(cache, buffer.start, buffer.length, OMH_ACCESS_LOCAL_WRITE, &ref);

	if (error)
		return error == -ENOENT ? 0 : error;
	omh_cache_put(cache, ref);
	return 1;
}

static int check(struct route_span buffer)
{
	struct omh_ref *ref;
	int error = omh_cache_get(cache, buffer.start, buffer.length, OMH_ACCESS_LOCAL_WRITE, &ref);

	if (error)
		return error;
	error = route_pins_check(omh_ref_key(ref), buffer);
	omh_cache_put(cache, ref);
	return error;
}

static int remember(struct route_span buffer)
{
	int error = check(buffer);

	return error && error != -ENOTSUP ? error : trusts(buffer);
}

static void stop(void)
{
	omh_release_unsubscribe(on_release, NULL);
	omh_cache_destroy(cache);
	omh_finalize();
}

struct route_subject route_our_cache(bool listening)
{
	return (struct route_subject){ .start = start,
				       .remember = remember,
				       .trusts = trusts,
				       .check = check,
				       .stop = stop,
				       .arg = listening ? "" : NULL,
				       .patience_ms = listening ? 10000 : 0 };
}

/* Only a running library knows, and the caller must stay free of hooks. */
struct route_start route_start(void)
{
	int status = 0;
	const pid_t child = fork();

	if (child == 0) {
		struct omh_component_info info = { .size = sizeof(info) };
		struct omh_totals totals = { .size = sizeof(totals) };
		int has_patcher = 0;

		close(STDERR_FILENO);
		omh_init();
		omh_read_totals(&totals);
		for (size_t i = 0; !omh_component_read(i, &info); i++)
			has_patcher |= info.active && !strcmp(info.name, "patcher");
		fixture_generate_code();
		omh_init();
		_exit((int)totals.level << 2 | has_patcher << 1 |
		      !!(omh_support() & OMH_SUPPORT_RELEASE));
	}
	if (child < 0 || waitpid(child, &status, 0) != child || !WIFEXITED(status))
		status = 0;
	status = WEXITSTATUS(status);
	return (struct route_start){ (unsigned)status >> 2, status & 2, status & 1 };
}
