# The verbs registrar, a library of its own.
EXTRA_DIST += %D%/packages.txt
if BUILD_VERBS
lib_LTLIBRARIES += libopal_memhooks_verbs.la
include_HEADERS += %D%/opal_memhooks_verbs.h
pkgconfig_DATA += %D%/opal_memhooks_verbs.pc
dist_man_MANS += %D%/omh_verbs_open.3
libopal_memhooks_verbs_la_SOURCES = %D%/verbs.c %D%/fork_trial.h components/registrar/copy.h components/registrar/refusal.h
libopal_memhooks_verbs_la_CFLAGS = $(AM_CFLAGS) $(VERBS_CFLAGS)
libopal_memhooks_verbs_la_LIBADD = $(CORE) $(VERBS_LIBS)
endif
