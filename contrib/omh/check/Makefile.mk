omh_SOURCES += \
	contrib/omh/check/check.c contrib/omh/check/finish.c contrib/omh/check/finish.h \
	contrib/omh/check/print.c contrib/omh/check/print.h \
	contrib/omh/check/summary.c contrib/omh/check/summary.h

if BUILD_TOOL
dist_man_MANS += contrib/omh/check/omh-check.1
endif
