/* Opens a component as an Open MPI of an unknown version would. Exits with 0 if it declines. */
#include <dlfcn.h>

#include <opal/constants.h>
#include <opal/mca/mca.h>

#include "runtime.h"

/* other_abi LIBOPEN_PAL MODULE SYMBOL */
int main(int argc, char **argv)
{
	const mca_base_component_t *component;
	void *module;

	CHECK(argc == 4 && dlopen(argv[1], RTLD_NOW));
	CHECK((module = dlopen(argv[2], RTLD_NOW)) && (component = dlsym(module, argv[3])));
	CHECK(component->mca_open_component() == OPAL_ERR_NOT_AVAILABLE);
	return 0;
}
