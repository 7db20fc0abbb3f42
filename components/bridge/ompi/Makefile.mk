if BUILD_OMPI_BRIDGE
noinst_LTLIBRARIES += libbridge_ompi.la
libbridge_ompi_la_SOURCES = components/bridge/ompi/abi.h components/bridge/ompi/ompi.h \
	components/bridge/ompi/feed.c components/bridge/ompi/in_use.c components/bridge/ompi/in_use.h \
	components/bridge/ompi/calls.c components/bridge/ompi/module.h \
	components/bridge/ompi/module.c components/bridge/ompi/opal.c \
	components/bridge/ompi/takeover.c
libbridge_ompi_la_CFLAGS = $(AM_CFLAGS) -fvisibility=hidden -fno-plt

mcadir = $(pkglibdir)/openmpi
mca_LTLIBRARIES = mca_hook_omh.la mca_memory_omh.la mca_rcache_omh.la
OMPI_BRIDGE_LIBS = libbridge_ompi.la $(BRIDGE_LIBS)
OMPI_BRIDGE_FLAGS = $(BRIDGE_MODULE_FLAGS) -export-symbols-regex '^mca_'
mca_hook_omh_la_SOURCES = components/bridge/ompi/ompi_hook.c
mca_hook_omh_la_LIBADD = $(OMPI_BRIDGE_LIBS)
mca_hook_omh_la_LDFLAGS = $(OMPI_BRIDGE_FLAGS)
mca_memory_omh_la_SOURCES = components/bridge/ompi/ompi_memory.c
mca_memory_omh_la_LIBADD = $(OMPI_BRIDGE_LIBS)
mca_memory_omh_la_LDFLAGS = $(OMPI_BRIDGE_FLAGS)
mca_rcache_omh_la_SOURCES = components/bridge/ompi/ompi_rcache.c
mca_rcache_omh_la_LIBADD = $(OMPI_BRIDGE_LIBS)
mca_rcache_omh_la_LDFLAGS = $(OMPI_BRIDGE_FLAGS)
endif
