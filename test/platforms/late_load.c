/*
 * late_load FOLDER LIBRARY: loads FOLDER's 0.so, 1.so and so on, which each hold eight bytes of
 * static TLS, until only ROOM bytes of it are left. The library must then still load and start.
 */
#include <dlfcn.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
	ROOM = 64,
	FILLER = 8,
	SKIP = 77,
	UNKNOWN = 255
};

static int fill(const char *folder, int most)
{
	char path[4096];
	int count = 0;

	for (; count < most; count++) {
		snprintf(path, sizeof(path), "%s/%d.so", folder, count);
		if (!dlopen(path, RTLD_NOW))
			break;
	}
	return count;
}

/* In a child, since the loader does not always take static TLS back. */
static int count_fillers_that_fit(const char *folder)
{
	int status;

	if (!fork()) {
		const int count = fill(folder, UNKNOWN);
		const char *why = dlerror();

		_exit(why && strstr(why, "static TLS") ? count : UNKNOWN);
	}
	return wait(&status) > 0 && WIFEXITED(status) ? WEXITSTATUS(status) : UNKNOWN;
}

int main(int argc, char **argv)
{
	const int fit = argc == 3 ? count_fillers_that_fit(argv[1]) : UNKNOWN;

	if (fit == UNKNOWN) {
		puts("SKIP: this loader's static TLS cannot be filled");
		return SKIP;
	}
	fill(argv[1], fit - ROOM / FILLER);
	void *library = dlopen(argv[2], RTLD_NOW);
	int (*init)(void) = library ? dlsym(library, "omh_init") : NULL;

	printf("With %d of %d bytes left: %s\n", ROOM, fit * FILLER, init ? "loaded" : dlerror());
	return !init || init();
}
