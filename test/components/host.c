/* Opens the library that it is given, by name alone, and calls its main. */
#include <dlfcn.h>

#include "expect.h"

int main(int argc, char **argv)
{
	void *library = argc == 2 ? dlopen(argv[1], RTLD_NOW) : NULL;
	int (*its_main)(void) = library ? dlsym(library, "main") : NULL;

	if (its_main)
		return its_main();
	fprintf(stderr, "host: %s\n", dlerror());
	return 1;
}
