# The libfabric registrar, a library of its own.
EXTRA_DIST += %D%/packages.txt
if BUILD_OFI
lib_LTLIBRARIES += libopal_memhooks_ofi.la
include_HEADERS += %D%/opal_memhooks_ofi.h
pkgconfig_DATA += %D%/opal_memhooks_ofi.pc
dist_man_MANS += %D%/omh_ofi_open.3
libopal_memhooks_ofi_la_SOURCES = %D%/ofi.c %D%/abi.h \
	components/registrar/copy.h components/registrar/refusal.h
libopal_memhooks_ofi_la_CFLAGS = $(AM_CFLAGS) $(OFI_CFLAGS)
libopal_memhooks_ofi_la_LIBADD = $(CORE) $(OFI_LIBS)
endif
