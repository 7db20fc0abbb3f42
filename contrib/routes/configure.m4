AM_CONDITIONAL([BUILD_ROUTES_PLUGIN], [test "$enable_shared" = yes])
