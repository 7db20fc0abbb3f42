EXTRA_DIST += components/api/guard/packages.txt
GUARD_CPPFLAGS = -I$(top_srcdir)/components/api/guard

if BUILD_GUARD
lib_LTLIBRARIES += libopal_memhooks_guard.la
include_HEADERS += components/api/guard/opal_memhooks_guard.h
pkgconfig_DATA += components/api/guard/opal_memhooks_guard.pc
dist_man_MANS += components/api/guard/omh_guard_alloc.3

libopal_memhooks_guard_la_SOURCES = components/api/guard/guard.c components/api/guard/place.h
libopal_memhooks_guard_la_CFLAGS = $(AM_CFLAGS) $(GUARD_HWLOC_CFLAGS)
libopal_memhooks_guard_la_LIBADD = $(CORE) $(GUARD_HWLOC_LIBS)
libopal_memhooks_guard_la_LDFLAGS = -version-info 0:0:0
if BUILD_PLACEMENT
libopal_memhooks_guard_la_SOURCES += components/api/guard/place_hwloc.c
else
libopal_memhooks_guard_la_SOURCES += components/api/guard/place_none.c
endif
endif
