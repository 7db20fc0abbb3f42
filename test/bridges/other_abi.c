/* Opens a component as an Open MPI of an unknown version would. Exits with 0 if it declines. */
#include <dlfcn.h>

#include "components/bridge/ompi/abi.h"
#include "runtime.h"

/* other_abi LIBOPEN_PAL MODULE SYMBOL */
int main(int argc, char **argv)
{
	const struct abi_component *component;
	void *module;

	CHECK(argc == 4 && dlopen(argv[1], RTLD_NOW));
	CHECK((module = dlopen(argv[2], RTLD_NOW)) && (component = dlsym(module, argv[3])));
	CHECK(component->open() == ABI_NOT_AVAILABLE);
	return 0;
}
