/*
 * Sends a buffer, so that MPI may cache its registration, takes a route, fills the same address
 * anew and sends it again. The receiver's one buffer never changes, so a fault is the sender's.
 */
#include <stdint.h>
#include <string.h>

#include "contrib/routes/routes.h"
#include "doctor_mpi.h"

#define SMALL_PAGES 4
#define LONGEST ((size_t)MESSAGE_PAGES << 16)

struct header {
	uint64_t length; /* 0 ends the trial */
	uint64_t fill;
};

static bool arrives_intact(struct route_span buffer, int peer)
{
	static unsigned char fill;
	struct header header = { buffer.length, 0 };
	char is_intact;

	/* Never 0, and unlike what any recent buffer at this address held. */
	header.fill = fill = (unsigned char)(fill % 255 + 1);
	memset(buffer.start, fill, buffer.length);
	site_mpi_send(&header, sizeof(header), peer);
	site_mpi_send(buffer.start, buffer.length, peer);
	site_mpi_receive(&is_intact, 1, peer);
	return is_intact;
}

void messages_judge(int peer)
{
	static unsigned char received[LONGEST];
	struct header header;

	while (site_mpi_receive(&header, sizeof(header), peer), header.length) {
		const size_t length = header.length < LONGEST ? header.length : LONGEST;
		char is_intact = true;

		site_mpi_receive(received, length, peer);
		for (size_t i = 0; i < length; i++)
			is_intact = (char)(is_intact && received[i] == header.fill);
		site_mpi_send(&is_intact, 1, peer);
	}
}

static unsigned char try_with(const struct route *route, size_t pages, int peer)
{
	unsigned char outcome = MESSAGE_ABSENT;
	struct route_fixture fixture;

	route_unit_pages = pages;
	/* A first message that is corrupt already shows what an earlier route left behind. */
	if (!route_prepare(route, &fixture) && arrives_intact(fixture.buffer, peer) &&
	    route->release(&fixture) != -1 && route_reclaim(&fixture))
		outcome = arrives_intact(fixture.buffer, peer) ? MESSAGE_INTACT : MESSAGE_CORRUPT;
	route_finish(&fixture);
	return outcome;
}

void messages_try(int peer, unsigned char outcomes[MESSAGE_ROUTES])
{
	const struct route *route;

	for (size_t i = 0; i < MESSAGE_ROUTES && (route = route_at(i)); i++) {
		const bool has_room = strcmp(route->group, "Loader and threads") != 0;

		/* MPI has threads of its own, which allocate. Generated code would lower the level
		 * for every later route. */
		if (route->flags & (ROUTE_FAILS | ROUTE_ALONE) || route->way == ROUTE_BY_JIT)
			continue;
		outcomes[i] = has_room ? try_with(route, MESSAGE_PAGES, peer) : MESSAGE_ABSENT;
		if (outcomes[i] == MESSAGE_ABSENT)
			outcomes[i] = try_with(route, SMALL_PAGES, peer);
	}
	site_mpi_send(&(struct header){ 0 }, sizeof(struct header), peer);
}
