omh_SOURCES += contrib/omh/info/info.c
