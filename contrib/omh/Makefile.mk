EXTRA_DIST += contrib/omh/page.html contrib/omh/packages.txt contrib/omh/lint-flags

# The trace reader needs libc alone, and the benchmarks use it too.
noinst_LTLIBRARIES += libreader.la
libreader_la_SOURCES = contrib/omh/reader.c contrib/omh/reader.h

if BUILD_TOOL
bin_PROGRAMS += omh
dist_man_MANS += contrib/omh/omh.1
endif
omh_SOURCES = \
	contrib/omh/info.c \
	contrib/omh/main.c \
	contrib/omh/render.c contrib/omh/render.h \
	contrib/omh/report.c \
	contrib/omh/run.c \
	opal_memhooks/text.c \
	$(analysis_sources)
# From a trace to the report's document; the fuzzer builds these too.
analysis_sources = \
	contrib/omh/analysis.c contrib/omh/analysis.h \
	contrib/omh/model.c contrib/omh/model.h \
	contrib/omh/replay.c contrib/omh/replay.h \
	contrib/omh/sketch.c contrib/omh/sketch.h \
	contrib/omh/tool.c contrib/omh/tool.h
omh_CPPFLAGS = $(AM_CPPFLAGS) $(JANSSON_CFLAGS) -DLIBDIR='"$(libdir)"' \
	-DPAGE_FILE='"$(top_srcdir)/contrib/omh/page.html"'
if SYMBOLS_BY_DEFAULT
omh_CPPFLAGS += -DNEEDS_SYMBOLS
endif
omh_LDADD = libreader.la $(CORE) $(JANSSON_LIBS) $(DL_LIBS) -lm
# A variable, since a rule that names the object would replace automake's own.
page_object = contrib/omh/omh-render.$(OBJEXT)
$(page_object): contrib/omh/page.html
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
libopal_memhooks_run_la_LDFLAGS = -shared -avoid-version -export-symbols-regex '^P?MPI_'
