/* For programs that also build against an old glibc, or from pkg-config alone, where Check is not.
 */
#ifndef EXPECT_H
#define EXPECT_H

#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#define EXPECT(condition)                                                                          \
	((condition) ? (void)0                                                                     \
		     : (fprintf(stderr, "%s:%d: not so: %s\n", __FILE__, __LINE__, #condition),    \
			_exit(1)))

/* Each case has a process of its own, and a time limit. Gives 1 if it failed. */
#define RUN(test) run_case(#test, test)

static inline int run_case(const char *name, void (*test)(void))
{
	int status = -1;
	pid_t child;

	fflush(NULL);
	child = fork();
	if (child == 0) {
		alarm(120);
		test();
		fflush(NULL);
		_exit(0);
	}
	EXPECT(child > 0 && waitpid(child, &status, 0) == child);
	fprintf(stderr, "%s %s\n", status ? "FAILED" : "ok    ", name);
	return status != 0;
}

#endif
