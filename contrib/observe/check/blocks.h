/* The wrappers of free and realloc. */
#ifndef OMH_CHECK_BLOCKS_H
#define OMH_CHECK_BLOCKS_H

/* Records in the log whether the program's blocks end somewhere else than in these. */
void blocks_note_rivals(void);

#endif
