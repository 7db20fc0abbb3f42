/* How bytes get from one rank to the other. MPI carries only set-up and keys. */
#ifndef TRANSFER_TRANSPORT_H
#define TRANSFER_TRANSPORT_H

#include "opal_memhooks.h"
#include "options.h"

/* Part of a message, in registered memory. */
struct piece {
	char *data;
	size_t length;
	void *key;
	bool one_off; /* its message is so large that keeping it would push all else out */
};

/* Both ranks make each call together. A failure ends the job. */
struct transport {
	const char *name;
	const char *never_stale; /* why, or NULL if its registrations pin pages */
	/* NULL on both ranks, with omh_last_error(), if it is denied here. */
	const struct omh_registrar *(*open)(const struct options *options);
	void (*move)(const struct piece *piece, bool sending);
	void (*close)(void);
};

extern const struct transport uring_transport, null_transport, ofi_transport, verbs_transport;

/* A move by remote memory access, for transports that have it. */
struct remote {
	uint64_t address, key;
};

struct remote_access {
	struct remote (*expose)(const struct piece *piece);
	/* False if it must be tried again after a poll. */
	bool (*post)(const struct piece *piece, struct remote remote, bool writing);
	/* Whether the posted access has completed. It also serves the peer's. */
	bool (*poll)(void);
};

void rendezvous(const struct remote_access *access, const struct piece *piece, bool sending);

#endif
