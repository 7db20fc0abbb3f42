if BUILD_UCX_BRIDGE
lib_LTLIBRARIES += libopal_memhooks_ucx.la
include_HEADERS += components/bridge/ucx/opal_memhooks_ucx.h
pkgconfig_DATA += components/bridge/ucx/opal_memhooks_ucx.pc
dist_man_MANS += components/bridge/ucx/omh_ucx_attach.3
libopal_memhooks_ucx_la_SOURCES = components/bridge/ucx/ucx.c
libopal_memhooks_ucx_la_LIBADD = $(BRIDGE_LIBS)
libopal_memhooks_ucx_la_LDFLAGS = -version-info 0:0:0 $(HOOK_LDFLAGS) \
	-export-symbols-regex '^omh_ucx_'
if BRIDGE_MODULES
lib_LTLIBRARIES += libopal_memhooks_ucx_preload.la
libopal_memhooks_ucx_preload_la_SOURCES = components/bridge/ucx/ucx_preload.c \
	components/bridge/ucx/page_set.c components/bridge/ucx/page_set.h \
	components/bridge/ucx/sieve.c components/bridge/ucx/sieve.h
libopal_memhooks_ucx_preload_la_CFLAGS = $(AM_CFLAGS) $(BRIDGE_UCX_CFLAGS)
libopal_memhooks_ucx_preload_la_LIBADD = $(BRIDGE_LIBS)
libopal_memhooks_ucx_preload_la_LDFLAGS = $(BRIDGE_MODULE_FLAGS) -export-symbols-regex '^uc[ms]_'
endif
endif
