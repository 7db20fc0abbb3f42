/* What omh protect has done for this process, as the process's own record has it. */
#ifndef OMH_OBSERVE_PROTECTION_H
#define OMH_OBSERVE_PROTECTION_H

enum protection {
	PROTECTION_ABSENT,
	PROTECTION_LOADED, /* but it has protected nothing so far, or not everything */
	PROTECTION_PROVED, /* memory was registered, and no cache of it can go stale */
};

/* Takes the loader's lock, so not from a hook. */
enum protection protection_now(void);

#endif
