# What omh run and omh check preload. It finds the program's MPI and libibverbs at run time, and so
# links neither. The wrappers use run/ and check/, and those use mpi/.
if BUILD_TOOL_PRELOAD
lib_LTLIBRARIES += libopal_memhooks_observe.la
endif
libopal_memhooks_observe_la_SOURCES = \
	contrib/observe/protection.c contrib/observe/protection.h \
	contrib/observe/mpi/call.h \
	contrib/observe/mpi/jit.c contrib/observe/mpi/jit.h \
	contrib/observe/mpi/mpi_abi.c contrib/observe/mpi/mpi_abi.h \
	contrib/observe/mpi/shapes.c contrib/observe/mpi/shapes.h \
	contrib/observe/mpi/site.c contrib/observe/mpi/site.h \
	contrib/observe/run/preload.c contrib/observe/run/preload.h \
	contrib/observe/run/record.c contrib/observe/run/record.h \
	contrib/observe/run/stacks.c contrib/observe/run/stacks.h \
	contrib/observe/check/blocks.c contrib/observe/check/blocks.h \
	contrib/observe/check/busy.c contrib/observe/check/busy.h \
	contrib/observe/check/checker.c contrib/observe/check/checker.h \
	contrib/observe/check/files.c \
	contrib/observe/check/findings.c contrib/observe/check/findings.h \
	contrib/observe/check/log.h \
	contrib/observe/check/pinned.c contrib/observe/check/pinned.h \
	contrib/observe/check/route.c contrib/observe/check/route.h \
	contrib/observe/check/spans.c contrib/observe/check/spans.h \
	contrib/observe/check/state.c contrib/observe/check/state.h \
	contrib/observe/wrappers/buffers.c \
	contrib/observe/wrappers/completions.c \
	contrib/observe/wrappers/imports.c contrib/observe/wrappers/imports.h \
	contrib/observe/wrappers/known.c contrib/observe/wrappers/known.h \
	contrib/observe/wrappers/persistent.c contrib/observe/wrappers/persistent.h \
	contrib/observe/wrappers/processes.c \
	contrib/observe/wrappers/unique.c contrib/observe/wrappers/unique.h \
	contrib/observe/wrappers/wrap.c contrib/observe/wrappers/wrap.h \
	components/bridge/job/advice.c
libopal_memhooks_observe_la_CPPFLAGS = $(AM_CPPFLAGS) $(VERBS_CFLAGS)
if BUILD_VERBS
libopal_memhooks_observe_la_SOURCES += contrib/observe/check/verbs.c
endif
libopal_memhooks_observe_la_LIBADD = libreader.la $(CORE) $(DL_LIBS)
libopal_memhooks_observe_la_LDFLAGS = -shared -avoid-version \
	-export-symbols-regex '^(P?MPIX?_|__register_frame|ibv_|f?truncate|fallocate|free$$|realloc$$)'
