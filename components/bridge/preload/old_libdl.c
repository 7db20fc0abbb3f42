/*
 * Stands in for libdl.so.2 when the preload is linked, and is never loaded. glibc 2.34 moved these
 * functions to libc. A call that was linked there names libc, and the loader of an older glibc
 * stops the program when libc lacks the function. Linked to this, a call names no library and no
 * version.
 */
#define STAND_IN(name)                                                                             \
	void name(void);                                                                           \
	void name(void)                                                                            \
	{                                                                                          \
	}

STAND_IN(dladdr)
STAND_IN(dlclose)
STAND_IN(dlerror)
STAND_IN(dlopen)
STAND_IN(dlsym)
STAND_IN(dlvsym)
