/* Calls omh_init while another thread's dlopen is in a constructor that is about to call it too. */
#include <dlfcn.h>
#include <opal_memhooks.h>
#include <pthread.h>
#include <unistd.h>

#ifdef PLUGIN
extern _Atomic int in_constructor;

__attribute__((constructor)) static void construct(void)
{
	in_constructor = 1;
	usleep(300000);
	omh_init();
}
#else
_Atomic int in_constructor;

static void *load(void *name)
{
	return dlopen(name, RTLD_NOW);
}

int main(void)
{
	pthread_t thread;
	void *plugin;

	pthread_create(&thread, NULL, load, "./racer.so");
	while (!in_constructor)
		usleep(1000);
	return omh_init() || pthread_join(thread, &plugin) || !plugin ||
	       !(omh_support() & OMH_SUPPORT_RELEASE);
}
#endif
