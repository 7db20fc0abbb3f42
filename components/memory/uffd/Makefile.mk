if BUILD_UFFD
libopal_memhooks_la_SOURCES += \
	components/memory/uffd/backport.c components/memory/uffd/backport.h \
	components/memory/uffd/monitor.c components/memory/uffd/monitor.h \
	components/memory/uffd/uffd.c
libgpr_only_la_SOURCES += \
	components/memory/uffd/around.c components/memory/uffd/around.h \
	components/memory/uffd/watches.c components/memory/uffd/watches.h
endif
