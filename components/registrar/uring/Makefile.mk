EXTRA_DIST += components/registrar/uring/packages.txt components/registrar/uring/omh_uring_open.3
URING_CPPFLAGS = -I$(top_srcdir)/components/registrar/uring

if BUILD_URING
lib_LTLIBRARIES += libopal_memhooks_uring.la
include_HEADERS += components/registrar/uring/opal_memhooks_uring.h
pkgconfig_DATA += components/registrar/uring/opal_memhooks_uring.pc
dist_man_MANS += components/registrar/uring/omh_uring_open.3

libopal_memhooks_uring_la_SOURCES = components/registrar/uring/uring.c \
	components/registrar/uring/io.c components/registrar/uring/ring.h \
	components/registrar/refusal.h
libopal_memhooks_uring_la_CFLAGS = $(AM_CFLAGS) $(URING_CFLAGS)
libopal_memhooks_uring_la_LIBADD = $(CORE) $(URING_LIBS)
libopal_memhooks_uring_la_LDFLAGS = -version-info 0:0:0
endif
