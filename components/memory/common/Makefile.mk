if OS_LINUX
libopal_memhooks_la_SOURCES += components/memory/common/pinning.c
libgpr_only_la_SOURCES += \
	components/memory/common/calls.c components/memory/common/calls.h \
	components/memory/common/maps.c components/memory/common/maps.h \
	components/memory/common/shared.c components/memory/common/shared.h
endif
