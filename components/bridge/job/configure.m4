dnl The bridges use their runtime's headers alone. Only the tests link to it.
AM_CONDITIONAL([BRIDGE_MODULES], [test "$enable_shared" = yes])
