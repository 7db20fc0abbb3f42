AM_CONDITIONAL([PATCHER_TEST_MODULES], [test "$enable_shared" = yes])
