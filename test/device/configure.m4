dnl The model drivers are loaded by name, so they must be shared libraries.
AM_CONDITIONAL([DEVICE_MODELS], [test "$enable_shared" = yes])
