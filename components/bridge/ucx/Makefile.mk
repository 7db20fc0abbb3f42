if BUILD_UCX_BRIDGE
libopal_memhooks_bridge_la_SOURCES += components/bridge/ucx/abi.h components/bridge/ucx/create.c \
	components/bridge/ucx/feed.c components/bridge/ucx/hits.c components/bridge/ucx/hits.h \
	components/bridge/ucx/ucx.h components/bridge/ucx/watches.c components/bridge/ucx/watches.h

lib_LTLIBRARIES += libopal_memhooks_ucx.la
include_HEADERS += components/bridge/ucx/opal_memhooks_ucx.h
pkgconfig_DATA += components/bridge/ucx/opal_memhooks_ucx.pc
dist_man_MANS += components/bridge/ucx/omh_ucx_attach.3
libopal_memhooks_ucx_la_SOURCES = components/bridge/ucx/attach.c
libopal_memhooks_ucx_la_LIBADD = libopal_memhooks_bridge.la
libopal_memhooks_ucx_la_LDFLAGS = -version-info 0:0:0
endif
