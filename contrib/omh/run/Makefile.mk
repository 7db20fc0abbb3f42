omh_SOURCES += contrib/omh/run/run.c

# What omh run preloads. It finds the program's MPI at run time, and so links none.
if BUILD_TOOL_PRELOAD
lib_LTLIBRARIES += libopal_memhooks_run.la
endif
libopal_memhooks_run_la_SOURCES = \
	contrib/omh/run/mpi_abi.c contrib/omh/run/mpi_abi.h \
	contrib/omh/run/pmpi.c \
	contrib/omh/run/preload.c contrib/omh/run/preload.h
libopal_memhooks_run_la_LIBADD = libreader.la $(CORE) $(DL_LIBS)
libopal_memhooks_run_la_LDFLAGS = -shared -avoid-version -export-symbols-regex '^P?MPI_'
