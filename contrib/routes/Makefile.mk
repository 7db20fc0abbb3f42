EXTRA_DIST += contrib/routes/lint-flags contrib/routes/packages.txt

if OS_LINUX
noinst_LTLIBRARIES += libroutes.la
libroutes_la_SOURCES = \
	contrib/routes/allocator.c \
	contrib/routes/calls.c \
	contrib/routes/loader.c \
	contrib/routes/ours.c \
	contrib/routes/outside.c \
	contrib/routes/pins.c \
	contrib/routes/routes.h \
	contrib/routes/fixture.c contrib/routes/fixture.h \
	contrib/routes/table.c \
	contrib/routes/trial.c \
	$(arch_syscall)
libroutes_la_CCASFLAGS = $(AM_CCASFLAGS)
libroutes_la_CPPFLAGS = $(AM_CPPFLAGS) -DROUTES_PLUGIN='"$(routesexecdir)/routes_plugin.so"'
libroutes_la_LIBADD = $(CORE) $(DL_LIBS)
if BUILD_URING
libroutes_la_CPPFLAGS += -DROUTES_WITH_URING $(URING_CFLAGS)
libroutes_la_LIBADD += libopal_memhooks_uring.la $(URING_LIBS)
endif

routesexecdir = $(pkglibdir)
if BUILD_ROUTES_PLUGIN
routesexec_LTLIBRARIES = routes_plugin.la
endif
routes_plugin_la_SOURCES = contrib/routes/plugin.c
routes_plugin_la_LDFLAGS = -module -avoid-version -shared
endif
