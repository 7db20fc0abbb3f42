omh_SOURCES += contrib/omh/info/info.c contrib/omh/info/probe.c contrib/omh/info/probe.h
