lib_LTLIBRARIES += libopal_memhooks.la
include_HEADERS += opal_memhooks/opal_memhooks.h
pkginclude_HEADERS = opal_memhooks/component.h
pkgconfig_DATA += opal_memhooks/opal_memhooks.pc
EXTRA_DIST += opal_memhooks/exports.map

core_sources = \
	opal_memhooks/base/arena.c opal_memhooks/base/arena.h \
	opal_memhooks/base/error.c opal_memhooks/base/error.h \
	opal_memhooks/base/launcher.c opal_memhooks/base/launcher.h \
	opal_memhooks/base/hints.h \
	opal_memhooks/base/high_fd.h \
	opal_memhooks/base/lock.c opal_memhooks/base/lock.h \
	opal_memhooks/base/os.h \
	opal_memhooks/base/pause.h \
	opal_memhooks/base/pin_budget.c opal_memhooks/base/pin_budget.h \
	opal_memhooks/base/process.c opal_memhooks/base/process.h \
	opal_memhooks/base/settings.c opal_memhooks/base/settings.h \
	opal_memhooks/base/sized.c \
	opal_memhooks/base/text.c opal_memhooks/base/text.h \
	opal_memhooks/trace/trace.c opal_memhooks/trace/trace.h \
	opal_memhooks/trace/file.c opal_memhooks/trace/file.h \
	opal_memhooks/trace/name.c opal_memhooks/trace/name.h \
	opal_memhooks/trace/text.c opal_memhooks/trace/text.h \
	opal_memhooks/base/thread.c \
	opal_memhooks/base/wait.c opal_memhooks/base/wait.h \
	opal_memhooks/base/warn.c \
	opal_memhooks/regions/region.h \
	opal_memhooks/regions/set.c opal_memhooks/regions/set.h \
	opal_memhooks/events/backends.c opal_memhooks/events/backends.h \
	opal_memhooks/events/blind.c opal_memhooks/events/blind.h \
	opal_memhooks/events/dispatcher.c opal_memhooks/events/dispatcher.h \
	opal_memhooks/events/framework.c opal_memhooks/events/framework.h \
	opal_memhooks/events/host_memory.c opal_memhooks/events/host_memory.h \
	opal_memhooks/events/subscribe.c opal_memhooks/events/subscribe.h \
	opal_memhooks/cache/budget.c opal_memhooks/cache/budget.h \
	opal_memhooks/cache/cache.c opal_memhooks/cache/cache.h \
	opal_memhooks/cache/counts.c opal_memhooks/cache/counts.h \
	opal_memhooks/cache/device.c opal_memhooks/cache/device.h \
	opal_memhooks/cache/evict.c opal_memhooks/cache/evict.h \
	opal_memhooks/cache/get.c \
	opal_memhooks/cache/lookup.c opal_memhooks/cache/lookup.h \
	opal_memhooks/cache/merge.c opal_memhooks/cache/merge.h \
	opal_memhooks/cache/miss.c opal_memhooks/cache/miss.h \
	opal_memhooks/cache/progress.c opal_memhooks/cache/progress.h \
	opal_memhooks/cache/reclaim.c opal_memhooks/cache/reclaim.h \
	opal_memhooks/cache/registrar.c opal_memhooks/cache/registrar.h \
	opal_memhooks/cache/shortage.c opal_memhooks/cache/shortage.h \
	opal_memhooks/cache/watch.c \
	opal_memhooks/private.h \
	opal_memhooks/init.c
# Built-in components add to the sources and to LIBADD.
libopal_memhooks_la_SOURCES = $(core_sources)
libopal_memhooks_la_CPPFLAGS = $(AM_CPPFLAGS) -DOMH_BACKEND_FOLDER='"$(pkglibdir)/backends"'
libopal_memhooks_la_LIBADD = libgpr_only.la $(DL_LIBS)
libopal_memhooks_la_LDFLAGS = -version-info 2:0:2
EXTRA_libopal_memhooks_la_DEPENDENCIES = opal_memhooks/exports.map

# What a hook runs when nobody subscribes: general registers only.
noinst_LTLIBRARIES += libgpr_only.la
libgpr_only_la_CFLAGS = $(AM_CFLAGS) $(GPR_ONLY_CFLAGS)
libgpr_only_la_SOURCES = $(gpr_only_sources)
gpr_only_sources = \
	opal_memhooks/base/spans.c \
	opal_memhooks/regions/bypassed.c opal_memhooks/regions/bypassed.h \
	opal_memhooks/regions/witness.c opal_memhooks/regions/witness.h \
	opal_memhooks/regions/flight.c opal_memhooks/regions/flight.h \
	opal_memhooks/regions/index.c opal_memhooks/regions/index.h \
	opal_memhooks/regions/mark.c opal_memhooks/regions/mark.h \
	opal_memhooks/events/invalidate.c \
	opal_memhooks/events/mapped.c opal_memhooks/events/mapped.h

if OS_LINUX
# Hooks run inside the loader, so no lazy binding, and patched code jumps here, so no unloading.
HOOK_LDFLAGS = -Wl,-z,now -Wl,-z,nodelete
libopal_memhooks_la_LDFLAGS += $(HOOK_LDFLAGS) -Wl,-Bsymbolic-functions \
	-Wl,--version-script=$(top_srcdir)/opal_memhooks/exports.map
core_sources += opal_memhooks/base/os_libcs_linux.c
core_sources += opal_memhooks/base/os_limits_linux.c opal_memhooks/base/os_linux.c
core_sources += opal_memhooks/base/os_pages_linux.c
core_sources += $(arch_syscall)
gpr_only_sources += \
	opal_memhooks/base/descriptor.c \
	opal_memhooks/base/maps.c opal_memhooks/base/maps.h \
	opal_memhooks/base/maps_text.c opal_memhooks/base/maps_text.h \
	opal_memhooks/base/os_wake_linux.c opal_memhooks/base/os_witness_linux.c
endif
if CPU_OTHER
arch_syscall = opal_memhooks/base/syscall_libc.c
endif

cmakedir = $(libdir)/cmake/opal_memhooks
cmake_DATA = opal_memhooks/opal_memhooks-config.cmake opal_memhooks/opal_memhooks-config-version.cmake
EXTRA_DIST += $(cmake_DATA:=.in)
CLEANFILES += $(cmake_DATA)
$(cmake_DATA): $(cmake_DATA:=.in) Makefile
	$(AM_V_GEN)sed -e 's|@pkgconfigdir[@]|$(pkgconfigdir)|' \
		-e 's|@PACKAGE_VERSION[@]|$(PACKAGE_VERSION)|' $(srcdir)/$@.in >$@
