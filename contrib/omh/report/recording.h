/* One trace, read once and kept in a form that can be replayed many times. */
#ifndef OMH_RECORDING_H
#define OMH_RECORDING_H

#include <jansson.h>

#include "components/bridge/job/advice.h"
#include "contrib/trace/reader.h"

struct recording {
	struct reader reader; /* at its end */
	FILE *steps;	      /* a temporary file of the events that matter to a cache */

	uint64_t events, kinds[OMH_TRACE_BUFFER + 1];
	uint64_t requests, smallest, largest; /* of the requests, in bytes */
	uint64_t small;			      /* buffers that MPI copies */
	uint64_t sparse;		      /* spans too wide to be one buffer */
	uint64_t threshold;		      /* under which omh run only counted */
	bool saw_mpi;			      /* omh run saw an MPI call */
	bool blind;			      /* releases were not seen, from some time on */

	json_t *frames;		   /* for each site, by its number in decimal, a list of frames */
	json_t *settings;	   /* of the runtimes, as the environment had them */
	json_t *unseen;		   /* its keys say why MPI calls went unseen */
	struct advice_usage usage; /* zeros if the trace has none */
	bool by_malloc[UINT16_MAX + 1], has_malloc_site;
};

/* Reads the trace that recording->reader has open, and closes it. The rest must be zeros. A buffer
 * under min_size is no request. Gives 0, or -1 with the reader's error set. */
int recording_read(struct recording *recording, uint64_t min_size,
		   void (*progress)(const struct reader *reader));
/* Frees the recording itself too. */
void recording_free(struct recording *recording);

static inline bool recording_communicates(const struct recording *recording)
{
	return recording->requests || recording->small || recording->reader.counts[READER_PACKED];
}

#endif
