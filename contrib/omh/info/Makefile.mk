omh_SOURCES += contrib/omh/info/info.c contrib/omh/info/probe.c contrib/omh/info/probe.h
dist_man_MANS += contrib/omh/info/omh-info.1
