/*
 * One column of the route table, as lines of group, name, way and outcome:
 *
 *	column PART [LIBRARY CONTENDER]
 *
 * tries the routes whose name contains PART on this library's cache, or on a peer's own cache and
 * hooks, which one of the benchmark's contenders drives.
 */
#include <dlfcn.h>
#include <stdio.h>
#include <string.h>

#include "contrib/routes/routes.h"
#include "test/bench/contender.h"

static const struct contender *peer;
static unsigned registrations;

static int count_reg(void *context, void *addr, size_t length, unsigned access, void **key)
{
	(void)context, (void)addr, (void)access;
	registrations++;
	*key = (void *)length;
	return 0;
}

static void count_dereg(void *context, void *key)
{
	(void)context, (void)key;
}

static const char *start_peer(const void *arg)
{
	static const struct omh_registrar counter = { .size = sizeof(counter),
						      .reg = count_reg,
						      .dereg = count_dereg };
	const struct contender_options options = { &counter, SIZE_MAX, SIZE_MAX, true };
	char *const *paths = arg;
	void *module = dlopen(paths[0], RTLD_NOW | RTLD_GLOBAL) ? dlopen(paths[1], RTLD_NOW) : NULL;

	peer = module ? dlsym(module, "contender") : NULL;
	if (!peer)
		return dlerror();
	peer->open(&options);

	/* Its first use makes its pools, which would otherwise sit on top of the route's heap. */
	static char first[64], *const buffers[] = { first };

	peer->loops->get_put(buffers, 1, sizeof(first));
	return NULL;
}

static int peer_trusts(struct route_span buffer)
{
	unsigned before = registrations;

	peer->loops->get_put(&buffer.start, 1, buffer.length);
	return registrations == before;
}

static int peer_remembers(struct route_span buffer)
{
	peer_trusts(buffer);
	return peer_trusts(buffer);
}

int main(int argc, char **argv)
{
	struct route_subject subject = route_our_cache(false);
	const struct route *route;

	if (argc != 2 && argc != 4) {
		fputs("usage: column PART [LIBRARY CONTENDER]\n", stderr);
		return 2;
	}
	if (argc == 4)
		subject = (struct route_subject){ .start = start_peer,
						  .remember = peer_remembers,
						  .trusts = peer_trusts,
						  .registers_when_asked = true,
						  .arg = argv + 2 };
	for (size_t i = 0; (route = route_at(i)); i++) {
		struct route_verdict verdict, plain;

		if (!strstr(route->name, argv[1]))
			continue;
		route_try(route, &subject, &verdict);
		/* A call that fails only under the hooks is their doing. */
		if (verdict.outcome == ROUTE_ABSENT && verdict.result == -1) {
			route_try(route, &(struct route_subject){ 0 }, &plain);
			if (plain.outcome != ROUTE_ABSENT)
				verdict.outcome = ROUTE_BROKEN;
		}
		/* A contender exits when its library gives an error. */
		if (argc == 4 && !strcmp(verdict.why, "the process exited"))
			verdict.outcome = ROUTE_ABSENT;
		printf("%s\t%s\t%d\t%s\t%s\n", route->group, route->name, (int)route->way,
		       route_outcome_name(verdict.outcome), verdict.why);
	}
	return 0;
}
