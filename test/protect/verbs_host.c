/* Runs the main of a library that it loads privately, as an interpreter loads a module. */
#include <dlfcn.h>
#include <stddef.h>

int main(int argc, char **argv)
{
	void *library = argc > 1 ? dlopen(argv[1], RTLD_NOW | RTLD_LOCAL) : NULL;
	int (*its_main)(int, char **) = library ? dlsym(library, "main") : NULL;

	return its_main ? its_main(argc - 1, argv + 1) : 2;
}
