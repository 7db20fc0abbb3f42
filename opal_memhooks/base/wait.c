/* Bounded waits. Not from a hook. */
#include "base/wait.h"

#include <errno.h>
#include <pthread.h>
#include <time.h>

#define SECOND (1000 * OMH_MILLISECOND)
#define SHORTEST_PAUSE_NS 20000

uint64_t omh_now(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return (uint64_t)now.tv_sec * SECOND + (uint64_t)now.tv_nsec;
}

void omh_sleep(uint64_t nanoseconds)
{
	struct timespec left = { (time_t)(nanoseconds / SECOND), (long)(nanoseconds % SECOND) };
	const int saved_errno = errno;
	int cancel_state;

	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
	while (nanosleep(&left, &left) && errno == EINTR)
		;
	pthread_setcancelstate(cancel_state, NULL);
	errno = saved_errno;
}

bool omh_wait_more(uint64_t *waited)
{
	const uint64_t pause = SHORTEST_PAUSE_NS + *waited / 8;

	if (*waited >= OMH_PATIENCE_NS)
		return false;
	omh_sleep(pause);
	*waited += pause;
	return true;
}
