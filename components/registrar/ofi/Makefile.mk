EXTRA_DIST += components/registrar/ofi/packages.txt components/registrar/ofi/omh_ofi_open.3
OFI_CPPFLAGS = -I$(top_srcdir)/components/registrar/ofi

if BUILD_OFI
lib_LTLIBRARIES += libopal_memhooks_ofi.la
include_HEADERS += components/registrar/ofi/opal_memhooks_ofi.h
pkgconfig_DATA += components/registrar/ofi/opal_memhooks_ofi.pc
dist_man_MANS += components/registrar/ofi/omh_ofi_open.3

libopal_memhooks_ofi_la_SOURCES = components/registrar/ofi/ofi.c \
	components/registrar/refusal.h
libopal_memhooks_ofi_la_CFLAGS = $(AM_CFLAGS) $(OFI_CFLAGS)
libopal_memhooks_ofi_la_LIBADD = $(CORE) $(OFI_LIBS)
libopal_memhooks_ofi_la_LDFLAGS = -version-info 0:0:0
endif
