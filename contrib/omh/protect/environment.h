/* What omh protect and omh env share: their options, and the variables that protect a program. */
#ifndef OMH_PROTECT_ENVIRONMENT_H
#define OMH_PROTECT_ENVIRONMENT_H

#include <stdbool.h>

#define ENVIRONMENT_OPTIONS_HELP                                                                   \
	"  --require      stop a job that cannot be protected, with status 125\n"                  \
	"  --quiet        print the closing line only if the job was not protected\n"              \
	"  --keep-memory  make malloc keep freed memory for reuse: fewer page faults and\n"        \
	"                 registrations, for up to 40% more peak memory\n"                         \
	"  --verbs-cache  add a registration cache to a program that calls verbs itself\n"         \
	"  --strict       let the kernel watch memory from the start, not only when needed\n"

#define ENVIRONMENT_GO_ON (-1)

/* Each option turns one setting on. The list ends with a null name. */
struct environment_option {
	const char *name, *variable;
};
extern const struct environment_option environment_options[];

/* Every library that is preloaded, ended by NULL. The module file has the same list. */
extern const char *const environment_preloads[];

/*
 * Turns the options into variables, and leaves optind at the first operand. --unset is an option
 * only if unset is not NULL. Gives ENVIRONMENT_GO_ON, or the status to exit with.
 */
int environment_read_options(int argc, char **argv, const char *usage, bool *unset);

/* Adds the preloads to this process's environment, if it lacks them. Gives 0, or says what is wrong
 * and gives the status to exit with. */
int environment_protect(void);

/* Takes them out again. The same results. */
int environment_unprotect(void);

#endif
