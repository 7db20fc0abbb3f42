if BUILD_OMPI_BRIDGE
mcadir = $(pkglibdir)/openmpi
mca_LTLIBRARIES = mca_hook_omh.la mca_memory_omh.la
OMPI_BRIDGE_FILES = components/bridge/ompi/ompi.c components/bridge/ompi/ompi.h components/bridge/ompi/ompi_grdma.c \
	components/bridge/ompi/gate.c components/bridge/ompi/gate.h components/bridge/ompi/footprint.c \
	components/bridge/ompi/footprint.h
mca_hook_omh_la_SOURCES = components/bridge/ompi/ompi_hook.c $(OMPI_BRIDGE_FILES)
mca_hook_omh_la_CFLAGS = $(AM_CFLAGS) $(BRIDGE_OMPI_CFLAGS)
mca_hook_omh_la_LIBADD = $(BRIDGE_LIBS)
mca_hook_omh_la_LDFLAGS = $(BRIDGE_MODULE_FLAGS) -export-symbols-regex '^mca_'
mca_memory_omh_la_SOURCES = components/bridge/ompi/ompi_memory.c $(OMPI_BRIDGE_FILES)
mca_memory_omh_la_CFLAGS = $(mca_hook_omh_la_CFLAGS)
mca_memory_omh_la_LIBADD = $(BRIDGE_LIBS)
mca_memory_omh_la_LDFLAGS = $(mca_hook_omh_la_LDFLAGS)
endif
