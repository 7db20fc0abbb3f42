EXTRA_DIST += contrib/omh/packages.txt contrib/omh/lint-flags

# Each command's folder adds its sources, and main.c lists it.
if BUILD_TOOL
bin_PROGRAMS += omh
dist_man_MANS += contrib/omh/omh.1
endif
omh_SOURCES = contrib/omh/main.c contrib/omh/tool.c contrib/omh/tool.h
omh_SOURCES += contrib/omh/launch.c contrib/omh/launch.h
omh_SOURCES += contrib/omh/env.c contrib/omh/run.c
omh_SOURCES += opal_memhooks/trace/name.c opal_memhooks/trace/text.c
omh_CPPFLAGS = $(AM_CPPFLAGS) $(JANSSON_CFLAGS) -DLIBDIR='"$(libdir)"'
if SYMBOLS_BY_DEFAULT
omh_CPPFLAGS += -DNEEDS_SYMBOLS
endif
omh_LDADD = $(CORE) $(JANSSON_LIBS) $(DL_LIBS) -lm

omh_SOURCES += contrib/omh/symbols.c contrib/omh/symbols.h
if HAVE_LIBDW
omh_CPPFLAGS += $(LIBDW_CFLAGS) -DHAVE_LIBDW
omh_LDADD += $(LIBDW_LIBS)
endif
