# Open MPI's three components are links to the bridge library.
MCA_FOLDER = $(pkglibdir)/openmpi
MCA_LINKS =
if BUILD_OMPI_BRIDGE
MCA_LINKS += mca_hook_omh.so mca_memory_omh.so mca_rcache_omh.so
libopal_memhooks_bridge_la_SOURCES += components/bridge/ompi/abi.h components/bridge/ompi/calls.c \
	components/bridge/ompi/door.h components/bridge/ompi/feed.c components/bridge/ompi/hook.c \
	components/bridge/ompi/in_use.c components/bridge/ompi/in_use.h \
	components/bridge/ompi/memory.c components/bridge/ompi/module.c \
	components/bridge/ompi/cache.h components/bridge/ompi/calls.h components/bridge/ompi/ompi.h \
	components/bridge/ompi/opal.c components/bridge/ompi/rcache.c \
	components/bridge/ompi/takeover.c
endif
