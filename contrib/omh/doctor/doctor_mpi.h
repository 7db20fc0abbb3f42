/* omh doctor --mpi: the site's MPI, and the trial of one rank's messages after each route. */
#ifndef OMH_DOCTOR_MPI_H
#define OMH_DOCTOR_MPI_H

#include <stdbool.h>
#include <stddef.h>

/* ---- site_mpi.c. Errors inside MPI end the job, as they do by default. ---- */

struct site_mpi {
	int rank, size;
	char version[128];
};

/* Loads library, or else the launcher's MPI, and starts it. 0, or says why not and gives -1. */
int site_mpi_start(const char *library, struct site_mpi *mpi);
void site_mpi_send(const void *buffer, size_t length, int peer);
void site_mpi_receive(void *buffer, size_t length, int peer);
void site_mpi_end(void);

/* ---- messages.c ---- */

#define MESSAGE_ROUTES 256
/* Far past the size from which MPIs send in place. Some routes can only have smaller buffers. */
#define MESSAGE_PAGES 64

enum message_outcome {
	MESSAGE_ABSENT, /* the route cannot run here */
	MESSAGE_INTACT,
	MESSAGE_CORRUPT,
};

/* Takes each route between two messages to peer, which runs messages_judge meanwhile. */
void messages_try(int peer, unsigned char outcomes[MESSAGE_ROUTES]);
void messages_judge(int peer);

#endif
