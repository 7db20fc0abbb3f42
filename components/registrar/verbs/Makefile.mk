EXTRA_DIST += components/registrar/verbs/packages.txt components/registrar/verbs/omh_verbs_open.3
VERBS_CPPFLAGS = -I$(top_srcdir)/components/registrar/verbs

if BUILD_VERBS
lib_LTLIBRARIES += libopal_memhooks_verbs.la
include_HEADERS += components/registrar/verbs/opal_memhooks_verbs.h
pkgconfig_DATA += components/registrar/verbs/opal_memhooks_verbs.pc
dist_man_MANS += components/registrar/verbs/omh_verbs_open.3

libopal_memhooks_verbs_la_SOURCES = components/registrar/verbs/verbs.c \
	components/registrar/refusal.h
libopal_memhooks_verbs_la_CFLAGS = $(AM_CFLAGS) $(VERBS_CFLAGS)
libopal_memhooks_verbs_la_LIBADD = $(CORE) $(VERBS_LIBS)
libopal_memhooks_verbs_la_LDFLAGS = -version-info 0:0:0
endif
