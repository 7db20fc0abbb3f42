EXTRA_DIST += components/bridge/job/packages.txt
dist_man_MANS += components/bridge/job/opal_memhooks_bridges.7

# A runtime keeps pointers into a bridge, and hooks call it: no unloading, no lazy binding.
BRIDGE_MODULE_FLAGS = -module -avoid-version -shared $(HOOK_LDFLAGS)

# The one library that holds every bridge, so that a process has one record. Each folder adds to it.
if OS_LINUX
lib_LTLIBRARIES += libopal_memhooks_bridge.la
endif
libopal_memhooks_bridge_la_SOURCES = components/bridge/job/bridge.c components/bridge/job/bridge.h \
	components/bridge/job/counts.c components/bridge/job/export.h \
	components/bridge/job/feed.c components/bridge/job/feed.h \
	components/bridge/job/guard.c components/bridge/job/guard.h components/bridge/job/loaded.h \
	components/bridge/job/report.c components/bridge/job/report.h opal_memhooks/base/text.c
libopal_memhooks_bridge_la_CFLAGS = $(AM_CFLAGS) $(BRIDGE_FABRIC_CFLAGS) $(VERBS_CFLAGS) \
	-fvisibility=hidden -fno-plt
libopal_memhooks_bridge_la_LIBADD = $(CORE) $(DL_LIBS)
libopal_memhooks_bridge_la_LDFLAGS = -avoid-version $(HOOK_LDFLAGS)

# The ranks of a node, their verdict and their record: for the preload and for omh.
if OS_LINUX
noinst_LTLIBRARIES += libjob.la
endif
libjob_la_SOURCES = components/bridge/job/account.h \
	components/bridge/job/advice.c components/bridge/job/advice.h \
	components/bridge/job/closing.c components/bridge/job/closing.h \
	components/bridge/job/job.c components/bridge/job/job.h \
	components/bridge/job/process.c components/bridge/job/process.h \
	components/bridge/job/program.c components/bridge/job/program.h \
	components/bridge/job/record.c components/bridge/job/record.h \
	components/bridge/job/seats.c components/bridge/job/seats.h \
	components/bridge/job/store.c components/bridge/job/store.h \
	components/bridge/job/verdict.c components/bridge/job/verdict.h \
	components/bridge/job/status.h components/bridge/job/utf8.h \
	opal_memhooks/base/launcher.c opal_memhooks/base/text.c
OTHER_LIBC = -include components/bridge/preload/other_libc.h
libjob_la_CFLAGS = $(AM_CFLAGS) -fvisibility=hidden $(OTHER_LIBC)
