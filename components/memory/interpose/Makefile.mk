if BUILD_INTERPOSE
lib_LTLIBRARIES += libopal_memhooks_interpose.la
dist_man_MANS += components/memory/interpose/opal_memhooks_interpose.7
endif

libopal_memhooks_interpose_la_SOURCES = \
	components/memory/interpose/escapes.c \
	components/memory/interpose/interpose.c components/memory/interpose/interpose.h \
	components/memory/interpose/mappings.c \
	components/memory/common/owned.c components/memory/common/owned.h
libopal_memhooks_interpose_la_SOURCES += $(arch_syscall) $(arch_interpose)
libopal_memhooks_interpose_la_CFLAGS = $(AM_CFLAGS) -fvisibility=hidden
libopal_memhooks_interpose_la_CCASFLAGS = $(AM_CCASFLAGS)
libopal_memhooks_interpose_la_LIBADD = libopal_memhooks.la $(DL_LIBS)
libopal_memhooks_interpose_la_LDFLAGS = -version-info 0:0:0 $(HOOK_LDFLAGS)
