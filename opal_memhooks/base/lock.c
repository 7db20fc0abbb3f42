/* The life-cycle lock. Never from a hook, but for omh_in_callback(). */
#include "base/lock.h"

#include <errno.h>
#include <pthread.h>

#include "base/os.h"

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static int cancel_state;
size_t omh_inits;

bool omh_in_callback(void)
{
	return omh_os_word(OMH_WORD_CALLBACK_DEPTH);
}

/* Components read files, and a thread that was cancelled there would keep the lock. */
void omh_lock(void)
{
	int state;

	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &state);
	pthread_mutex_lock(&lock);
	cancel_state = state;
}

bool omh_try_lock(void)
{
	if (pthread_mutex_trylock(&lock))
		return false;
	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
	return true;
}

void omh_unlock(void)
{
	const int state = cancel_state;

	pthread_mutex_unlock(&lock);
	pthread_setcancelstate(state, NULL);
}

int omh_refuse_callback(const char *function)
{
	return omh_set_error(-EDEADLK, "%s cannot be called from inside an event callback",
			     function);
}

int omh_enter(const char *function)
{
	if (omh_in_callback())
		return omh_refuse_callback(function);
	omh_lock();
	if (omh_inits)
		return 0;
	omh_unlock();
	return omh_set_error(-EINVAL, "%s: the library is not initialised: call omh_init first",
			     function);
}
