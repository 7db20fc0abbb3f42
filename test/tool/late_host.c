/* Runs the main of a shared object, whose MPI is thus loaded late and stays out of global scope. */
#include <dlfcn.h>
#include <stdio.h>

int main(int argc, char **argv)
{
	void *object = dlopen(argv[1], RTLD_NOW | RTLD_LOCAL);
	int (*run)(int, char **) = object ? (int (*)(int, char **))dlsym(object, "main") : NULL;

	if (run)
		return run(argc - 1, argv + 1);
	fprintf(stderr, "%s\n", dlerror());
	return 1;
}
