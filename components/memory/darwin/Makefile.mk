EXTRA_DIST += components/memory/darwin/lint-flags opal_memhooks/base/lint-flags

if OS_DARWIN
libopal_memhooks_la_SOURCES += opal_memhooks/base/os_darwin.c
endif

if BUILD_DARWIN
dist_man_MANS += %D%/opal_memhooks_darwin.7
libopal_memhooks_la_SOURCES += \
	components/memory/darwin/darwin.c components/memory/darwin/darwin.h \
	components/memory/darwin/interpose.c \
	components/memory/darwin/state.c \
	components/memory/darwin/system.c \
	components/memory/darwin/zones.c
endif
