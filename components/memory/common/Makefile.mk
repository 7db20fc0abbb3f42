if OS_LINUX
libgpr_only_la_SOURCES += \
	components/memory/common/calls.c components/memory/common/calls.h \
	components/memory/common/segment.c components/memory/common/segment.h
endif
