if OS_LINUX
libopal_memhooks_la_SOURCES += \
	components/memory/common/pinning.c \
	components/memory/common/own.h
libgpr_only_la_SOURCES += \
	components/memory/common/calls.c components/memory/common/calls.h \
	components/memory/common/shared.c components/memory/common/shared.h
endif
