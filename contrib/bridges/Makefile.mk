EXTRA_DIST += contrib/bridges/packages.txt contrib/bridges/libfabric_preload.map
dist_man_MANS += contrib/bridges/opal_memhooks_bridges.7

if OS_LINUX
noinst_LTLIBRARIES += libbridge.la
libbridge_la_SOURCES = contrib/bridges/bridge.c contrib/bridges/bridge.h
libbridge_la_CFLAGS = $(AM_CFLAGS) -fvisibility=hidden
endif

# A runtime keeps pointers into a bridge, and hooks call it: no unloading, no lazy binding.
BRIDGE_LIBS = libbridge.la $(CORE) $(DL_LIBS)
BRIDGE_MODULE_FLAGS = -module -avoid-version -shared $(HOOK_LDFLAGS)

if BUILD_OMPI_BRIDGE
mcadir = $(pkglibdir)/openmpi
mca_LTLIBRARIES = mca_hook_omh.la mca_memory_omh.la
OMPI_BRIDGE_FILES = contrib/bridges/ompi.c contrib/bridges/ompi.h contrib/bridges/ompi_grdma.c \
	contrib/bridges/gate.c contrib/bridges/gate.h contrib/bridges/footprint.c \
	contrib/bridges/footprint.h
mca_hook_omh_la_SOURCES = contrib/bridges/ompi_hook.c $(OMPI_BRIDGE_FILES)
mca_hook_omh_la_CFLAGS = $(AM_CFLAGS) $(BRIDGE_OMPI_CFLAGS)
mca_hook_omh_la_LIBADD = $(BRIDGE_LIBS)
mca_hook_omh_la_LDFLAGS = $(BRIDGE_MODULE_FLAGS) -export-symbols-regex '^mca_'
mca_memory_omh_la_SOURCES = contrib/bridges/ompi_memory.c $(OMPI_BRIDGE_FILES)
mca_memory_omh_la_CFLAGS = $(mca_hook_omh_la_CFLAGS)
mca_memory_omh_la_LIBADD = $(BRIDGE_LIBS)
mca_memory_omh_la_LDFLAGS = $(mca_hook_omh_la_LDFLAGS)
endif

if BUILD_LIBFABRIC_BRIDGE
lib_LTLIBRARIES += libopal_memhooks_libfabric.la
include_HEADERS += contrib/bridges/opal_memhooks_libfabric.h
pkgconfig_DATA += contrib/bridges/opal_memhooks_libfabric.pc
dist_man_MANS += contrib/bridges/omh_libfabric_attach.3
libopal_memhooks_libfabric_la_SOURCES = contrib/bridges/libfabric.c \
	contrib/bridges/libfabric_ranges.c contrib/bridges/libfabric_ranges.h
libopal_memhooks_libfabric_la_CFLAGS = $(AM_CFLAGS) $(BRIDGE_FABRIC_CFLAGS)
libopal_memhooks_libfabric_la_LIBADD = $(BRIDGE_LIBS)
libopal_memhooks_libfabric_la_LDFLAGS = -version-info 0:0:0 $(HOOK_LDFLAGS) \
	-export-symbols-regex '^omh_libfabric_'
if BRIDGE_MODULES
lib_LTLIBRARIES += libopal_memhooks_libfabric_preload.la
libopal_memhooks_libfabric_preload_la_SOURCES = contrib/bridges/libfabric_preload.c
libopal_memhooks_libfabric_preload_la_CFLAGS = $(AM_CFLAGS) $(BRIDGE_FABRIC_CFLAGS)
libopal_memhooks_libfabric_preload_la_LIBADD = libopal_memhooks_libfabric.la $(BRIDGE_LIBS)
libopal_memhooks_libfabric_preload_la_LDFLAGS = $(BRIDGE_MODULE_FLAGS) \
	-Wl,--version-script=$(top_srcdir)/contrib/bridges/libfabric_preload.map
endif
endif

if BUILD_UCX_BRIDGE
lib_LTLIBRARIES += libopal_memhooks_ucx.la
include_HEADERS += contrib/bridges/opal_memhooks_ucx.h
pkgconfig_DATA += contrib/bridges/opal_memhooks_ucx.pc
dist_man_MANS += contrib/bridges/omh_ucx_attach.3
libopal_memhooks_ucx_la_SOURCES = contrib/bridges/ucx.c
libopal_memhooks_ucx_la_LIBADD = $(BRIDGE_LIBS)
libopal_memhooks_ucx_la_LDFLAGS = -version-info 0:0:0 $(HOOK_LDFLAGS) \
	-export-symbols-regex '^omh_ucx_'
if BRIDGE_MODULES
lib_LTLIBRARIES += libopal_memhooks_ucx_preload.la
libopal_memhooks_ucx_preload_la_SOURCES = contrib/bridges/ucx_preload.c
libopal_memhooks_ucx_preload_la_CFLAGS = $(AM_CFLAGS) $(BRIDGE_UCX_CFLAGS)
libopal_memhooks_ucx_preload_la_LIBADD = libopal_memhooks_ucx.la $(BRIDGE_LIBS)
libopal_memhooks_ucx_preload_la_LDFLAGS = $(BRIDGE_MODULE_FLAGS)
endif
endif
