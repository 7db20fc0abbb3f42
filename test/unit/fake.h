/* The unit tests' component table: components that see nothing and do as they are told. */
#ifndef FAKE_H
#define FAKE_H

#include "base/pause.h"
#include "events/framework.h"

extern struct omh_memory_component fake_full, fake_calls, fake_heap, fake_kernel;

extern struct fake {
	const char *full_declines, *kernel_declines;
	bool full_is_silent, refuses;
	int opens, closes;
	void (*on_settle)(void);
	/* Runs once, in the first thread to reach that point. */
	_Atomic enum omh_pause_point pause_point;
	void (*_Atomic on_pause)(void);
} fake;

#endif
