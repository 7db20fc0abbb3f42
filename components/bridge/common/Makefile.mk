EXTRA_DIST += components/bridge/common/packages.txt
dist_man_MANS += components/bridge/common/opal_memhooks_bridges.7

if OS_LINUX
noinst_LTLIBRARIES += libbridge.la
libbridge_la_SOURCES = components/bridge/common/bridge.c components/bridge/common/bridge.h \
	components/bridge/common/outcome.c components/bridge/common/outcome.h opal_memhooks/base/text.c
libbridge_la_CFLAGS = $(AM_CFLAGS) -fvisibility=hidden
endif

# A runtime keeps pointers into a bridge, and hooks call it: no unloading, no lazy binding.
BRIDGE_LIBS = libbridge.la $(CORE) $(DL_LIBS)
BRIDGE_MODULE_FLAGS = -module -avoid-version -shared $(HOOK_LDFLAGS)
