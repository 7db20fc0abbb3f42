/*
 * A launcher may end the whole job when one rank fails. So where each rank has an omh check of its
 * own, only the last to finish gives the verdict as its exit status.
 */
#ifndef OMH_CHECK_FINISH_H
#define OMH_CHECK_FINISH_H

#define EXIT_INCOMPLETE 3

/* Before the program starts. 0, or an exit status after a message. */
int finish_join(const char *temporary_folder);

/* verdict is 0, EXIT_FAILURE or EXIT_INCOMPLETE. Gives the exit status, perhaps after waiting for
 * processes of the job that have no omh check. */
int finish_leave(int verdict, int program_status);

#endif
