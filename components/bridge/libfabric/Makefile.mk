EXTRA_DIST += components/bridge/libfabric/libfabric_preload.map

if BUILD_LIBFABRIC_BRIDGE
lib_LTLIBRARIES += libopal_memhooks_libfabric.la
include_HEADERS += components/bridge/libfabric/opal_memhooks_libfabric.h
pkgconfig_DATA += components/bridge/libfabric/opal_memhooks_libfabric.pc
dist_man_MANS += components/bridge/libfabric/omh_libfabric_attach.3
libopal_memhooks_libfabric_la_SOURCES = components/bridge/libfabric/libfabric.c \
	components/bridge/libfabric/libfabric_ranges.c components/bridge/libfabric/libfabric_ranges.h
libopal_memhooks_libfabric_la_CFLAGS = $(AM_CFLAGS) $(BRIDGE_FABRIC_CFLAGS)
libopal_memhooks_libfabric_la_LIBADD = $(BRIDGE_LIBS)
libopal_memhooks_libfabric_la_LDFLAGS = -version-info 0:0:0 $(HOOK_LDFLAGS) \
	-export-symbols-regex '^omh_libfabric_'
if BRIDGE_MODULES
lib_LTLIBRARIES += libopal_memhooks_libfabric_preload.la
libopal_memhooks_libfabric_preload_la_SOURCES = components/bridge/libfabric/libfabric_preload.c
libopal_memhooks_libfabric_preload_la_CFLAGS = $(AM_CFLAGS) $(BRIDGE_FABRIC_CFLAGS)
libopal_memhooks_libfabric_preload_la_LIBADD = libopal_memhooks_libfabric.la $(BRIDGE_LIBS)
libopal_memhooks_libfabric_preload_la_LDFLAGS = $(BRIDGE_MODULE_FLAGS) \
	-Wl,--version-script=$(top_srcdir)/components/bridge/libfabric/libfabric_preload.map
endif
endif
