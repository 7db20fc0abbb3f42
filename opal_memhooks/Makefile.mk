lib_LTLIBRARIES += libopal_memhooks.la
include_HEADERS += opal_memhooks/opal_memhooks.h
pkgconfig_DATA += opal_memhooks/opal_memhooks.pc
EXTRA_DIST += opal_memhooks/exports.map

core_sources = \
	opal_memhooks/arena.c opal_memhooks/arena.h \
	opal_memhooks/cache.c opal_memhooks/cache.h \
	opal_memhooks/component.h \
	opal_memhooks/dispatcher.c opal_memhooks/dispatcher.h \
	opal_memhooks/error.c opal_memhooks/error.h \
	opal_memhooks/framework.c opal_memhooks/framework.h \
	opal_memhooks/hit.c \
	opal_memhooks/holder.c opal_memhooks/holder.h \
	opal_memhooks/lifecycle.c opal_memhooks/lifecycle.h \
	opal_memhooks/miss.c \
	opal_memhooks/os.h \
	opal_memhooks/reclaim.c \
	opal_memhooks/region.h \
	opal_memhooks/settings.c opal_memhooks/settings.h \
	opal_memhooks/text.c opal_memhooks/text.h \
	opal_memhooks/trace.c opal_memhooks/trace.h \
	opal_memhooks/tracker.c opal_memhooks/tracker.h \
	opal_memhooks/watch.c
# Built-in components add to the sources and to LIBADD.
libopal_memhooks_la_SOURCES = $(core_sources)
libopal_memhooks_la_LIBADD = liblean.la $(DL_LIBS)
libopal_memhooks_la_LDFLAGS = -version-info 0:0:0
EXTRA_libopal_memhooks_la_DEPENDENCIES = opal_memhooks/exports.map

# What a hook runs when nobody subscribes: general registers only.
noinst_LTLIBRARIES += liblean.la
liblean_la_CFLAGS = $(AM_CFLAGS) $(LEAN_CFLAGS)
liblean_la_SOURCES = $(lean_sources)
lean_sources = \
	opal_memhooks/flight.c opal_memhooks/flight.h \
	opal_memhooks/index.c opal_memhooks/index.h \
	opal_memhooks/invalidate.c opal_memhooks/invalidate.h \
	opal_memhooks/mapped.c opal_memhooks/mapped.h

if OS_LINUX
# Hooks run inside the loader, so no lazy binding, and patched code jumps here, so no unloading.
HOOK_LDFLAGS = -Wl,-z,now -Wl,-z,nodelete
libopal_memhooks_la_LDFLAGS += $(HOOK_LDFLAGS) -Wl,-Bsymbolic-functions \
	-Wl,--version-script=$(top_srcdir)/opal_memhooks/exports.map
core_sources += opal_memhooks/os_linux.c opal_memhooks/syscall.h
if CPU_X86_64
core_sources += opal_memhooks/syscall_x86_64.S
else
if CPU_AARCH64
core_sources += opal_memhooks/syscall_aarch64.S
else
core_sources += opal_memhooks/syscall_libc.c
endif
endif
endif

cmakedir = $(libdir)/cmake/opal_memhooks
cmake_DATA = opal_memhooks/opal_memhooks-config.cmake opal_memhooks/opal_memhooks-config-version.cmake
EXTRA_DIST += $(cmake_DATA:=.in)
CLEANFILES += $(cmake_DATA)
$(cmake_DATA): $(cmake_DATA:=.in) Makefile
	$(AM_V_GEN)sed -e 's|@pkgconfigdir[@]|$(pkgconfigdir)|' \
		-e 's|@PACKAGE_VERSION[@]|$(PACKAGE_VERSION)|' $(srcdir)/$@.in >$@
