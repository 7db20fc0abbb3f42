/* Living with the sanitizers, whose own system calls come where no instrumented code may run. */
#ifndef OMH_SANITIZER_H
#define OMH_SANITIZER_H

#include "object.h"

#if defined(__SANITIZE_THREAD__)
#define OMH_UNINSTRUMENTED __attribute__((no_sanitize_thread))
#elif defined(__has_feature)
#if __has_feature(thread_sanitizer)
#define OMH_UNINSTRUMENTED __attribute__((disable_sanitizer_instrumentation))
#endif
#endif

/* Whether this library itself is built for ThreadSanitizer. */
#ifdef OMH_UNINSTRUMENTED
#define OMH_IS_INSTRUMENTED true
#else
#define OMH_IS_INSTRUMENTED false
#define OMH_UNINSTRUMENTED
#endif

/* Whether it is built for any sanitizer, so that no hook may run in the sanitizer's own calls. */
#if defined(__SANITIZE_ADDRESS__)
#define OMH_IS_SANITIZED true
#elif defined(__has_feature)
#if __has_feature(address_sanitizer)
#define OMH_IS_SANITIZED true
#endif
#endif
#ifndef OMH_IS_SANITIZED
#define OMH_IS_SANITIZED OMH_IS_INSTRUMENTED
#endif

/* Whether this is the text of a sanitizer that reports each free. */
bool omh_sanitizer_is_in(struct omh_span text);

/* As the component's functions of these names. They do nothing without a sanitizer. */
const char *omh_sanitizer_open(void);
const char *omh_sanitizer_self_test(void);
bool omh_sanitizer_admit(uintptr_t start, size_t length);

#endif
