/* late LIBRARY ARGUMENTS...: loads the library privately, and runs its main. */
#include <dlfcn.h>

#include "runtime.h"

int main(int argc, char **argv)
{
	void *library = argc > 1 ? dlopen(argv[1], RTLD_NOW | RTLD_LOCAL) : NULL;
	int (*run)(int, char **);

	CHECK(library && (run = dlsym(library, "main")));
	return run(argc - 1, argv + 1);
}
