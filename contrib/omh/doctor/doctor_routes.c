/* The release routes on this machine, alone and beside other hook libraries. */
#include <dlfcn.h>
#include <link.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "checks.h"
#include "contrib/routes/routes.h"

/* Of the runtimes, only UCX starts its hooks merely by being loaded. */
#define UCX "libucs.so.0"

static const char *start_beside(const void *neighbour)
{
	const struct route_subject ours = route_our_cache(false);

	doctor_silence();
	if (neighbour && !dlopen(neighbour, RTLD_NOW | RTLD_GLOBAL))
		return dlerror();
	return ours.start(ours.arg);
}

/* Names the unsafe routes in failed. */
static struct doctor_tally try_routes(const char *neighbour, json_t *list,
				      struct doctor_text *failed)
{
	struct route_subject subject = route_our_cache(false);
	struct doctor_tally tally = { 0 };
	const bool has_patcher = route_start().has_patcher;
	bool progress = isatty(STDERR_FILENO);
	const struct route *route;
	size_t count = 0;

	subject.start = start_beside;
	subject.arg = neighbour;
	while (route_at(count))
		count++;
	for (size_t i = 0; (route = route_at(i)); i++) {
		bool promised = route_is_promised(route, has_patcher);
		char label[ROUTE_LABEL_SIZE];
		struct route_verdict verdict;

		if (neighbour && !promised)
			continue;
		route_label(route, label);
		if (progress)
			fprintf(stderr, "\r\033[K%zu/%zu %s", i + 1, count, label);
		route_try(route, &subject, &verdict);
		bool unseen = verdict.outcome == ROUTE_STALE || verdict.outcome == ROUTE_MISSED;
		bool ran = verdict.outcome != ROUTE_ABSENT;

		tally.ran += ran;
		tally.promised += ran && promised;
		tally.kept += unseen || verdict.outcome == ROUTE_DROPPED;
		tally.pinned |= ran && verdict.pinned;
		tally.unpromised += unseen && !promised;
		if (verdict.outcome == ROUTE_BROKEN || (unseen && promised)) {
			tally.unsafe++;
			doctor_append(failed, "; ", label);
			if (*verdict.why)
				doctor_append(failed, ": ", verdict.why);
		}
		if (list)
			json_array_append_new(
				list,
				json_pack("{ss ss ss sb sb so}", "group", route->group, "name",
					  label, "outcome", route_outcome_name(verdict.outcome),
					  "promised", promised, "proven", verdict.goes_stale,
					  "detail", tool_string(verdict.why)));
	}
	if (progress) {
		fputs("\r\033[K", stderr);
		fflush(stderr);
	}
	return tally;
}

/* Whether the promised routes are all safe with this variable changed. NULL unsets it. */
static bool is_safe_with(const char *name, const char *value, const char *neighbour)
{
	const char *now = getenv(name);
	char *old = now ? strdup(now) : NULL;
	struct doctor_tally tally;

	value ? setenv(name, value, 1) : unsetenv(name);
	tally = try_routes(neighbour, NULL, &(struct doctor_text){ "" });
	old ? setenv(name, old, 1) : unsetenv(name);
	free(old);
	return !tally.unsafe;
}

#define GIVE_UP                                                                                    \
	"Set OMH_MEMORY=off, so that nothing is cached, and report this with the output of omh doctor --json."

struct doctor_tally doctor_check_routes(json_t *list)
{
	const char *why = route_pins_open();
	struct doctor_text failed = { "" };

	route_pins_close();
	struct doctor_tally tally = try_routes(NULL, list, &failed);

	if (why)
		doctor_find(
			"pinning", DOCTOR_WARNING,
			"To check the bytes too, run where io_uring is allowed, with a build that has liburing.",
			"the data itself cannot be checked: %s", why);
	else if (!tally.pinned)
		doctor_find("pinning", DOCTOR_WARNING, "To check the bytes too, raise ulimit -l.",
			    "the data itself cannot be checked: io_uring could pin no buffer");
	else
		doctor_find("pinning", DOCTOR_OK, NULL,
			    "io_uring pins pages as a network card does");
	if (tally.unsafe)
		doctor_find("routes", DOCTOR_FAILURE,
			    getenv("OMH_MEMORY") && is_safe_with("OMH_MEMORY", NULL, NULL)
				    ? "Unset OMH_MEMORY."
				    : GIVE_UP,
			    "%u of %u ways to release memory are unsafe: %s", tally.unsafe,
			    tally.ran, failed.bytes);
	else if (!tally.kept)
		doctor_find("routes", DOCTOR_NOTE, NULL,
			    "no buffer was cached, so no way to release one was tested");
	else
		doctor_find(
			"routes", DOCTOR_OK, NULL,
			"%u ways to release memory left nothing stale (%zu more cannot run here)",
			tally.promised, json_array_size(list) - tally.ran);
	if (tally.unpromised)
		doctor_find(
			"unseen", DOCTOR_NOTE, NULL,
			"%u rare calls go unseen when code that cannot be patched makes them, since the kernel reports none of them (--verbose lists them)",
			tally.unpromised);
	return tally;
}

static int note_if_hooking(struct dl_phdr_info *object, size_t size, void *loaded)
{
	static const char *const known[] = { "libucm.",	     "libopen-pal.", "libfabric.",
					     "libmpi.",	     "libjemalloc",  "libtcmalloc",
					     "libmimalloc",  "libasan.",     "libtsan.",
					     "libhugetlbfs", "vgpreload_" };
	const char *name = basename(object->dlpi_name);

	(void)size;
	for (size_t i = 0; i < sizeof(known) / sizeof(*known); i++)
		if (!strncmp(name, known[i], strlen(known[i])))
			doctor_append(loaded, ", ", name);
	return 0;
}

static void find_ucx(struct doctor_text *answer)
{
	if (dlopen(UCX, RTLD_NOW))
		doctor_append(answer, "", UCX);
}

unsigned doctor_check_neighbours(bool caching)
{
	static const char check[] = "other hooks";
	struct doctor_text loaded = { "" }, ucx, failed = { "" };
	struct doctor_tally tally = { 0 };

	dl_iterate_phdr(note_if_hooking, &loaded);
	if (*loaded.bytes)
		doctor_find(check, DOCTOR_NOTE, NULL, "the tests ran with %s loaded", loaded.bytes);
	else
		doctor_find(check, DOCTOR_OK, NULL,
			    "no known hook library or allocator is preloaded");
	if (!caching || !doctor_ask_child(find_ucx, &ucx) || !*ucx.bytes)
		return 0;
	tally = try_routes(UCX, NULL, &failed);
	if (tally.unsafe)
		doctor_find(check, DOCTOR_FAILURE,
			    is_safe_with("UCX_MEM_MMAP_HOOK_MODE", "none", UCX)
				    ? "Set UCX_MEM_MMAP_HOOK_MODE=none in jobs that load UCX."
				    : NULL,
			    "%u ways to release memory are unsafe beside UCX's hooks: %s",
			    tally.unsafe, failed.bytes);
	else
		doctor_find(
			check, DOCTOR_OK, NULL,
			"UCX is installed, and %u ways to release memory left nothing stale beside its hooks",
			tally.ran);
	return tally.unsafe;
}
