if BUILD_LIBFABRIC_BRIDGE
libopal_memhooks_bridge_la_SOURCES += components/bridge/libfabric/calls.c \
	components/bridge/libfabric/libfabric.h components/bridge/libfabric/misses.h \
	components/bridge/libfabric/monitor.c \
	components/bridge/libfabric/monitor.h components/bridge/libfabric/providers.h \
	components/bridge/libfabric/ranges.c components/bridge/libfabric/ranges.h \
	components/bridge/libfabric/stock.c components/bridge/libfabric/stock.h

lib_LTLIBRARIES += libopal_memhooks_libfabric.la
include_HEADERS += components/bridge/libfabric/opal_memhooks_libfabric.h
pkgconfig_DATA += components/bridge/libfabric/opal_memhooks_libfabric.pc
dist_man_MANS += components/bridge/libfabric/omh_libfabric_attach.3
libopal_memhooks_libfabric_la_SOURCES = components/bridge/libfabric/attach.c
libopal_memhooks_libfabric_la_CFLAGS = $(AM_CFLAGS) $(BRIDGE_FABRIC_CFLAGS)
libopal_memhooks_libfabric_la_LIBADD = libopal_memhooks_bridge.la
libopal_memhooks_libfabric_la_LDFLAGS = -version-info 0:0:0
endif
