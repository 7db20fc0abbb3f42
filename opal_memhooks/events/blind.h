/* The objects that may release memory unseen, and the user's word on them. Hook context. */
#ifndef OMH_BLIND_H
#define OMH_BLIND_H

#include "private.h"

/* Records the object, once. False if OMH_TRUST names it. */
bool omh_blind_record(const char *object, const char *why);
/* At the last omh_finalize. */
void omh_blind_forget(void);

/* These add to a text, and cut it at its size. */
void omh_append(char *text, size_t size, const char *first, const char *second);
/* "a.so generates code, and b.so ...", of those that are not trusted. */
void omh_append_blind_causes(char *text, size_t size);
/* "a.so,b.so", of the trusted or of the others. False if there are none. */
bool omh_append_blind_names(char *text, size_t size, bool trusted);

#endif
