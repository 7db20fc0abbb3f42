EXTRA_DIST += contrib/omh/packages.txt contrib/omh/lint-flags

# The trace reader needs libc alone, and the benchmarks use it too.
noinst_LTLIBRARIES += libreader.la
libreader_la_SOURCES = contrib/omh/reader.c contrib/omh/reader.h

if BUILD_TOOL
bin_PROGRAMS += omh
endif
omh_SOURCES = \
	contrib/omh/info.c \
	contrib/omh/main.c \
	contrib/omh/run.c \
	contrib/omh/tool.c contrib/omh/tool.h
omh_CPPFLAGS = $(AM_CPPFLAGS) $(JANSSON_CFLAGS) -DLIBDIR='"$(libdir)"'
omh_LDADD = libreader.la $(CORE) $(JANSSON_LIBS) $(DL_LIBS)
include contrib/omh/doctor.mk

# What omh run preloads. It finds the program's MPI at run time, and so links none.
if BUILD_TOOL_PRELOAD
lib_LTLIBRARIES += libopal_memhooks_run.la
endif
libopal_memhooks_run_la_SOURCES = \
	contrib/omh/mpi_abi.c contrib/omh/mpi_abi.h \
	contrib/omh/pmpi.c \
	contrib/omh/preload.c contrib/omh/preload.h
libopal_memhooks_run_la_LIBADD = libreader.la $(CORE) $(DL_LIBS)
libopal_memhooks_run_la_LDFLAGS = -shared -avoid-version -export-symbols-regex '^MPI_'
