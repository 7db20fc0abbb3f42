EXTRA_DIST += components/bridge/preload/doors.map components/bridge/preload/old_libdl.c
CLEANFILES += components/bridge/preload/old_libdl.stub

# The preload's other names.
PRELOAD_ALIASES =
libopal_memhooks_protect_la_SOURCES = components/bridge/preload/door.c \
	components/bridge/preload/door.h components/bridge/preload/libfabric.h \
	components/bridge/preload/open_mpi.c \
	components/bridge/preload/other_libc.c components/bridge/preload/other_libc.h \
	components/bridge/preload/rank.c components/bridge/preload/rank.h \
	components/bridge/preload/rank_asan.c components/bridge/preload/rank_end.c \
	components/bridge/preload/rank_mpi.c components/bridge/preload/switches.c \
	components/bridge/preload/switches.h components/bridge/job/report.c $(KEEP_FILES)
# Link-time optimisation loses the .symver directives of door.h.
libopal_memhooks_protect_la_CFLAGS = $(AM_CFLAGS) $(BRIDGE_FABRIC_CFLAGS) $(VERBS_CFLAGS) \
	-fno-lto -fvisibility=hidden $(OTHER_LIBC)
libopal_memhooks_protect_la_LIBADD = libjob.la $(DL_LIBS)
libopal_memhooks_protect_la_LDFLAGS = $(BRIDGE_MODULE_FLAGS) $(OLD_LIBDL) \
	-Wl,--version-script=$(top_srcdir)/components/bridge/preload/doors.map
EXTRA_libopal_memhooks_protect_la_DEPENDENCIES = components/bridge/preload/doors.map \
	components/bridge/preload/old_libdl.stub libopal_memhooks_bridge.la
components/bridge/preload/old_libdl.stub: components/bridge/preload/old_libdl.c
	$(AM_V_GEN)$(MKDIR_P) components/bridge/preload && $(CC) -shared -fPIC -nostdlib \
		-Wl,-soname,libdl.so.2 -o $@ $(srcdir)/components/bridge/preload/old_libdl.c

if OS_LINUX
if BRIDGE_MODULES
lib_LTLIBRARIES += libopal_memhooks_protect.la
if BUILD_UCX_BRIDGE
libopal_memhooks_protect_la_SOURCES += components/bridge/preload/ucx.c
libopal_memhooks_protect_la_CFLAGS += -DWITH_UCX_DOORS
PRELOAD_ALIASES += libopal_memhooks_ucx_preload.so
endif
if BUILD_LIBFABRIC_BRIDGE
libopal_memhooks_protect_la_SOURCES += components/bridge/preload/libfabric.c
PRELOAD_ALIASES += libopal_memhooks_libfabric_preload.so
else
libopal_memhooks_protect_la_CFLAGS += -DWITHOUT_LIBFABRIC_DOORS
endif
if BUILD_VERBS_BRIDGE
libopal_memhooks_protect_la_SOURCES += components/bridge/preload/verbs.c \
	components/bridge/preload/verbs_caller.c components/bridge/preload/verbs_caller.h
PRELOAD_ALIASES += libopal_memhooks_verbs_preload.so
else
libopal_memhooks_protect_la_CFLAGS += -DWITHOUT_VERBS_DOORS
endif
endif
endif

.PHONY: bridge-links install-bridge-links uninstall-bridge-links
all-local: bridge-links
bridge-links:
	@$(MKDIR_P) .libs
	@set -- $(PRELOAD_ALIASES); for name; do test -h .libs/$$name || \
		ln -sf libopal_memhooks_protect.so .libs/$$name || exit; done
	@set -- $(MCA_LINKS); for name; do test -h .libs/$$name || \
		ln -sf libopal_memhooks_bridge.so .libs/$$name || exit; done

install-exec-hook: install-bridge-links
install-bridge-links: uninstall-bridge-links
	$(MKDIR_P) "$(DESTDIR)$(libdir)" $(MCA_LINKS:%="$(DESTDIR)$(MCA_FOLDER)")
	set -- $(PRELOAD_ALIASES); for name; do \
		ln -s libopal_memhooks_protect.so "$(DESTDIR)$(libdir)/$$name" || exit; done
	set -- $(MCA_LINKS); for name; do \
		ln -s ../../libopal_memhooks_bridge.so "$(DESTDIR)$(MCA_FOLDER)/$$name" || exit; done

uninstall-local: uninstall-bridge-links
uninstall-bridge-links:
	set -- $(PRELOAD_ALIASES); for name; do rm -f "$(DESTDIR)$(libdir)/$$name"; done
	set -- $(MCA_LINKS); for name; do rm -f "$(DESTDIR)$(MCA_FOLDER)/$$name"; done
