/* A model of x86-64's shadow stack and indirect branch tracking. */
#ifndef CET_H
#define CET_H

/* Runs a function one instruction at a time. NULL, or the rule of CET that it broke. */
const char *cet_run(void (*function)(void));

#endif
