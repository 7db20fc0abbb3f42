omh_SOURCES += contrib/omh/run/run.c
omh_SOURCES += opal_memhooks/trace/name.c opal_memhooks/trace/text.c

# What omh run preloads. It finds the program's MPI at run time, and so links none.
if BUILD_TOOL_PRELOAD
lib_LTLIBRARIES += libopal_memhooks_run.la
noinst_LTLIBRARIES += libwrappers.la
endif
libopal_memhooks_run_la_SOURCES = \
	contrib/omh/run/record.c \
	contrib/omh/run/stacks.c contrib/omh/run/stacks.h \
	contrib/omh/run/preload.c contrib/omh/run/preload.h
libopal_memhooks_run_la_LIBADD = libwrappers.la libreader.la $(CORE) $(DL_LIBS)
libopal_memhooks_run_la_LDFLAGS = -shared -avoid-version -export-symbols-regex \
	'^(P?MPIX?_|__register_frame)'

# The MPI wrappers, which omh check has too.
libwrappers_la_SOURCES = \
	contrib/omh/run/jit.c contrib/omh/run/jit.h \
	contrib/omh/run/mpi_abi.c contrib/omh/run/mpi_abi.h contrib/omh/run/observer.h \
	contrib/omh/run/persistent.c contrib/omh/run/persistent.h \
	contrib/omh/run/pmpi.c contrib/omh/run/weak.c contrib/omh/run/wrap.h \
	contrib/omh/run/shapes.c contrib/omh/run/shapes.h \
	contrib/omh/run/site.c contrib/omh/run/site.h
