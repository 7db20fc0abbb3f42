# The guarded buffers, a library of their own.
EXTRA_DIST += %D%/packages.txt
if BUILD_GUARD
lib_LTLIBRARIES += libopal_memhooks_guard.la
include_HEADERS += %D%/opal_memhooks_guard.h
pkgconfig_DATA += %D%/opal_memhooks_guard.pc
dist_man_MANS += %D%/omh_guard_alloc.3

libopal_memhooks_guard_la_SOURCES = %D%/guard.c %D%/place.h
libopal_memhooks_guard_la_CFLAGS = $(AM_CFLAGS) $(GUARD_HWLOC_CFLAGS)
libopal_memhooks_guard_la_LIBADD = $(CORE) $(GUARD_HWLOC_LIBS)
if BUILD_PLACEMENT
libopal_memhooks_guard_la_SOURCES += %D%/place_hwloc.c
else
libopal_memhooks_guard_la_SOURCES += %D%/place_none.c
endif
endif
