EXTRA_DIST += contrib/omh/doctor/routes/lint-flags contrib/omh/doctor/routes/packages.txt

if OS_LINUX
noinst_LTLIBRARIES += libroutes.la
libroutes_la_SOURCES = \
	contrib/omh/doctor/routes/allocator.c \
	contrib/omh/doctor/routes/calls.c \
	contrib/omh/doctor/routes/loader.c \
	contrib/omh/doctor/routes/ours.c \
	contrib/omh/doctor/routes/outside.c \
	contrib/omh/doctor/routes/pins.c \
	contrib/omh/doctor/routes/routes.h \
	contrib/omh/doctor/routes/fixture.c contrib/omh/doctor/routes/fixture.h \
	contrib/omh/doctor/routes/trial.c \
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
routes_plugin_la_SOURCES = contrib/omh/doctor/routes/plugin.c
routes_plugin_la_LDFLAGS = -module -avoid-version -shared
endif
