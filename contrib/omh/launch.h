/*
 * For the commands that become a program with a library preloaded: run, check and protect.
 * Each function gives 0, or says what is wrong and gives the status for omh to exit with.
 */
#ifndef OMH_LAUNCH_H
#define OMH_LAUNCH_H

#include <limits.h>

#include "components/bridge/job/job.h"

/* As env and timeout have them, beside EXIT_NOT_STARTED. */
enum {
	EXIT_NOT_EXECUTABLE = 126,
	EXIT_NOT_FOUND = 127,
};

/* Refuses a program that is missing or would ignore a preload, and a bad OMH_* setting. verb is
 * what could not be done to the program, as in "cannot trace ./a.out". */
int launch_check(const char *program, const char *verb);
/* The same, for a missing program alone. It fills in the file that would run, and the reason why
 * that would ignore a preload, or NULL. */
int launch_find(const char *program, char path[static PATH_MAX], const char **obstacle);
/* The same, for the settings alone. */
int launch_check_settings(void);

/* Where this project's libraries are, in the build tree or as installed. */
const char *launch_folder(void);
/* Adds a library of that folder to the end of LD_PRELOAD. */
int launch_preload(const char *library);
/* Adds to the end of a list in the environment, whose separator is a colon. */
int launch_append(const char *variable, const char *item);
int launch_set(const char *variable, const char *value);

/* The rank that mpirun or its like gave this process, or -1. */
int launch_rank(void);

/* Becomes argv[0], so it returns only on failure. */
int launch_become(char **argv);
/* The same, under preloads. */
int launch_exec(char **argv);

#endif
