# The null registrar, a library of its own that every build has.
lib_LTLIBRARIES += libopal_memhooks_null.la
include_HEADERS += %D%/opal_memhooks_null.h
pkgconfig_DATA += %D%/opal_memhooks_null.pc
dist_man_MANS += %D%/omh_null_registrar.3
libopal_memhooks_null_la_SOURCES = %D%/null.c
libopal_memhooks_null_la_LIBADD = $(CORE)
