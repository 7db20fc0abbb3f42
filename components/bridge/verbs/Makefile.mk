EXTRA_DIST += components/bridge/verbs/verbs_preload.map

if BUILD_VERBS_BRIDGE
lib_LTLIBRARIES += libopal_memhooks_verbs_preload.la
libopal_memhooks_verbs_preload_la_SOURCES = \
	components/bridge/verbs/domain.c components/bridge/verbs/domain.h \
	components/bridge/verbs/next.c components/bridge/verbs/next.h \
	components/bridge/verbs/owner.c components/bridge/verbs/owner.h \
	components/bridge/verbs/proxy.c components/bridge/verbs/proxy.h \
	components/bridge/verbs/runtimes.c components/bridge/verbs/runtimes.h \
	components/bridge/verbs/verbs_preload.c
# Link-time optimisation loses the .symver directives of runtimes.c.
libopal_memhooks_verbs_preload_la_CFLAGS = $(AM_CFLAGS) $(VERBS_CFLAGS) -fno-lto
libopal_memhooks_verbs_preload_la_LIBADD = $(BRIDGE_LIBS)
libopal_memhooks_verbs_preload_la_LDFLAGS = $(BRIDGE_MODULE_FLAGS) \
	-Wl,--version-script=$(top_srcdir)/components/bridge/verbs/verbs_preload.map
endif
