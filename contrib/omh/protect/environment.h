/* What omh protect and omh env share: their options, and the variables that protect a program. */
#ifndef OMH_PROTECT_ENVIRONMENT_H
#define OMH_PROTECT_ENVIRONMENT_H

#define ENVIRONMENT_OPTIONS_HELP                                                                   \
	"  --strict   also see releases that bypass libc (OMH_STRICT=1)\n"                         \
	"  --quiet    print the closing line only if the job was not protected\n"                  \
	"  --require  stop a job that cannot be protected, with status 125\n"

#define ENVIRONMENT_GO_ON (-1)

/* Turns the options into variables, and leaves optind at the first operand. Gives
 * ENVIRONMENT_GO_ON, or the status to exit with. */
int environment_read_options(int argc, char **argv, const char *usage);

/* Adds the preloads and Open MPI's components to this process's environment, if it lacks them.
 * Gives 0, or says what is wrong and gives the status to exit with. */
int environment_protect(void);

/* Every variable that those two can set, ended by NULL. */
extern const char *const environment_variables[];

#endif
