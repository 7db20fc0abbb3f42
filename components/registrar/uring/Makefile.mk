# The io_uring registrar, a library of its own.
EXTRA_DIST += %D%/packages.txt
if BUILD_URING
lib_LTLIBRARIES += libopal_memhooks_uring.la
include_HEADERS += %D%/opal_memhooks_uring.h
pkgconfig_DATA += %D%/opal_memhooks_uring.pc
dist_man_MANS += %D%/omh_uring_open.3
libopal_memhooks_uring_la_SOURCES = %D%/uring.c %D%/io.c %D%/ring.h components/registrar/refusal.h
libopal_memhooks_uring_la_CFLAGS = $(AM_CFLAGS) $(URING_CFLAGS)
libopal_memhooks_uring_la_LIBADD = $(CORE) $(URING_LIBS)
endif
