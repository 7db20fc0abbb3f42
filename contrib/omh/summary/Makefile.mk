omh_SOURCES += contrib/omh/summary/print.c contrib/omh/summary/print.h \
	contrib/omh/summary/reading.c contrib/omh/summary/reading.h contrib/omh/summary/summary.c \
	contrib/omh/summary/tally.c contrib/omh/summary/tally.h

if BUILD_TOOL
dist_man_MANS += contrib/omh/summary/omh-summary.1 contrib/omh/summary/omh-record.5
endif
