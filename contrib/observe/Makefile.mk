# What omh run preloads. It finds the program's MPI at run time, and so links none.
if BUILD_TOOL_PRELOAD
lib_LTLIBRARIES += libopal_memhooks_run.la
noinst_LTLIBRARIES += libwrappers.la
endif
libopal_memhooks_run_la_SOURCES = \
	contrib/observe/run/record.c \
	contrib/observe/run/stacks.c contrib/observe/run/stacks.h \
	contrib/observe/run/preload.c contrib/observe/run/preload.h
libopal_memhooks_run_la_LIBADD = libwrappers.la libreader.la $(CORE) $(DL_LIBS)
libopal_memhooks_run_la_LDFLAGS = -shared -avoid-version -export-symbols-regex \
	'^(P?MPIX?_|__register_frame)'

# The MPI wrappers, which omh check has too.
libwrappers_la_SOURCES = \
	contrib/observe/mpi/jit.c contrib/observe/mpi/jit.h \
	contrib/observe/mpi/mpi_abi.c contrib/observe/mpi/mpi_abi.h contrib/observe/mpi/observer.h \
	contrib/observe/mpi/persistent.c contrib/observe/mpi/persistent.h \
	contrib/observe/mpi/pmpi.c contrib/observe/mpi/weak.c contrib/observe/mpi/wrap.h \
	contrib/observe/mpi/shapes.c contrib/observe/mpi/shapes.h \
	contrib/observe/mpi/site.c contrib/observe/mpi/site.h

# What omh check preloads. It links neither MPI nor libibverbs.
if BUILD_TOOL_PRELOAD
lib_LTLIBRARIES += libopal_memhooks_check.la
endif
libopal_memhooks_check_la_SOURCES = \
	contrib/observe/check/blocks.c \
	contrib/observe/check/busy.c contrib/observe/check/checker.c contrib/observe/check/checker.h \
	contrib/observe/check/completions.c contrib/observe/check/files.c contrib/observe/check/findings.c \
	contrib/observe/check/pinned.c contrib/observe/check/route.c
libopal_memhooks_check_la_CPPFLAGS = $(AM_CPPFLAGS) $(VERBS_CFLAGS)
if BUILD_VERBS
libopal_memhooks_check_la_SOURCES += contrib/observe/check/verbs.c
endif
libopal_memhooks_check_la_LIBADD = libwrappers.la $(CORE) $(DL_LIBS)
libopal_memhooks_check_la_LDFLAGS = -shared -avoid-version \
	-export-symbols-regex '^(P?MPIX?_|__register_frame|ibv_|f?truncate|fallocate|free$$|realloc$$)'
