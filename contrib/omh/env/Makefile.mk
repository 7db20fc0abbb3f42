omh_SOURCES += contrib/omh/env/env.c
