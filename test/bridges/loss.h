#ifndef TEST_BRIDGES_LOSS_H
#define TEST_BRIDGES_LOSS_H

/* Withdraws the only component of a run with OMH_MEMORY=interpose. */
void lose_support(void);

#endif
