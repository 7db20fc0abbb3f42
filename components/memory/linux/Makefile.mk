if OS_LINUX
liblean_la_SOURCES += \
	components/memory/linux/calls.c components/memory/linux/calls.h \
	components/memory/linux/segment.c components/memory/linux/segment.h
endif
