lib_LTLIBRARIES += libopal_memhooks_null.la
include_HEADERS += components/registrar/null/opal_memhooks_null.h
pkgconfig_DATA += components/registrar/null/opal_memhooks_null.pc
dist_man_MANS += components/registrar/null/omh_null_registrar.3

libopal_memhooks_null_la_SOURCES = components/registrar/null/null.c
libopal_memhooks_null_la_LIBADD = $(CORE)
libopal_memhooks_null_la_LDFLAGS = -version-info 0:0:0

NULL_CPPFLAGS = -I$(top_srcdir)/components/registrar/null
