/* The marks by which the survey knows this project's own generated code and io_uring. */
#ifndef OMH_OWN_H
#define OMH_OWN_H

#include <stdint.h>

/* A page of code that releases no memory unseen has this word at this index. */
#define OMH_OWN_CODE_INDEX 511
#define OMH_OWN_CODE UINT64_C(0xcccc62757473686f)

/*
 * A ring that never submits IORING_OP_MADVISE is set up with this sq_thread_idle, and its
 * descriptor gets this F_SETSIG. Without SQPOLL and O_ASYNC the kernel ignores both.
 */
#define OMH_OWN_RING_IDLE 0x6f6d68u
#define OMH_OWN_RING_SIGNAL 61

#endif
