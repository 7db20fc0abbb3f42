# omh check: the command, and the library that it preloads.
omh_SOURCES += \
	contrib/omh/check/check.c contrib/omh/check/log.h contrib/omh/check/print.c \
	contrib/omh/check/summary.c contrib/omh/check/summary.h

# What omh check preloads. It links neither MPI nor libibverbs.
if BUILD_TOOL_PRELOAD
lib_LTLIBRARIES += libopal_memhooks_check.la
endif
libopal_memhooks_check_la_SOURCES = \
	contrib/omh/check/blocks.c \
	contrib/omh/check/busy.c contrib/omh/check/checker.c contrib/omh/check/checker.h \
	contrib/omh/check/completions.c contrib/omh/check/files.c contrib/omh/check/findings.c \
	contrib/omh/check/pinned.c contrib/omh/check/route.c
libopal_memhooks_check_la_CPPFLAGS = $(AM_CPPFLAGS) $(VERBS_CFLAGS)
if BUILD_VERBS
libopal_memhooks_check_la_SOURCES += contrib/omh/check/verbs.c
endif
libopal_memhooks_check_la_LIBADD = libwrappers.la $(CORE) $(DL_LIBS)
libopal_memhooks_check_la_LDFLAGS = -shared -avoid-version \
	-export-symbols-regex '^(P?MPIX?_|__register_frame|ibv_|f?truncate|fallocate|free$$|realloc$$)'

if BUILD_TOOL
dist_man_MANS += contrib/omh/check/omh-check.1
endif
