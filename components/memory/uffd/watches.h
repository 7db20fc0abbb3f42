/* The userfaultfd and the mappings that it watches. Hook context, general registers. */
#ifndef OMH_WATCHES_H
#define OMH_WATCHES_H

#include "private.h"

#define OMH_UFFD_TOO_OLD "it needs the userfaultfd of Linux 5.15"

/* NULL, or why there is no descriptor. */
const char *omh_uffd_open(void);
void omh_uffd_close(void);
/* The descriptor, or -1 if it is closed, or if the host has put another file at its number. */
int omh_uffd_descriptor(void);
/* The same, unchecked, which saves a system call. */
int omh_uffd_number(void);

/* Exactly these pages. */
bool omh_uffd_watch(int fd, uintptr_t start, size_t length);
/* Widens the range to the mappings that hold it, and watches those. False unless all of them are
 * anonymous and private. */
bool omh_uffd_watch_mappings(int fd, uintptr_t *start, size_t *length);
/* Whether fd watches the pages already, and they are anonymous. It may say no in error. */
bool omh_uffd_watch_again(int fd, uintptr_t start, size_t length);
/* Whether some userfaultfd watches all the pages. It works while events are pending, and always
 * says no where the kernel cannot be asked. */
bool omh_uffd_is_watched(uintptr_t start, size_t length);
bool omh_uffd_can_ask(void);
/* Leaves alone what another userfaultfd watches. */
void omh_uffd_unwatch(int fd, uintptr_t start, size_t length);
void omh_uffd_watch_everything(int fd);

/*
 * An madvise sends its event before the pages go, and none afterwards. So advice that no hook has
 * bracketed bars its range from the caches, until that is mapped anew.
 */
extern struct omh_spans omh_uffd_barred;
/*
 * What is watched, as far as we know; no hit relies on it. Hooks go by this, because asking the
 * kernel about an untouched mapping can keep it from ever merging with its neighbour.
 */
extern struct omh_spans omh_uffd_watched;

enum omh_uffd_state {
	OMH_UFFD_QUIET,
	OMH_UFFD_PENDING, /* a release has begun whose event is unread, or was only just read */
	OMH_UFFD_GONE,	  /* the descriptor is no userfaultfd */
};
/* One system call. */
enum omh_uffd_state omh_uffd_state(int fd);
/* Sleeps for the shortest time: a yield would not let in a reader of lower priority. */
void omh_uffd_pause(void);

#endif
