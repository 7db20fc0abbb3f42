/* Living with the sanitizers, whose own system calls come where no hook may run. */
#ifndef OMH_SANITIZER_H
#define OMH_SANITIZER_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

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

/* As the component's functions of these names. They do nothing without a sanitizer. */
const char *omh_sanitizer_open(void);
const char *omh_sanitizer_self_test(void);
bool omh_sanitizer_admit(uintptr_t start, size_t length);

#endif
