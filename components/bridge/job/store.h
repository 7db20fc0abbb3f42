/*
 * Writes a small file whole or not at all, in a folder that all users share, on a file system that
 * may hang. Async-signal-safe.
 */
#ifndef OMH_JOB_STORE_H
#define OMH_JOB_STORE_H

#define STORE_TEXT_SIZE 20480

struct store {
	char path[1152];	    /* with a slash in it */
	char text[STORE_TEXT_SIZE]; /* if it is empty, the file is removed */
};

/* An empty store. NULL if the file system has not yet answered this process's earlier ones. */
struct store *store_take(void);
/* 0 or an errno, which is ETIMEDOUT after wait_ms. The store is no longer the caller's. */
int store_commit(struct store *store, unsigned wait_ms);

#endif
