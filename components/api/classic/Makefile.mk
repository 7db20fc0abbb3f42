# The classic OPAL API: a library, and headers under Open MPI's names.
if BUILD_COMPAT
lib_LTLIBRARIES += libopal_memhooks_compat.la
pkgconfig_DATA += %D%/opal_memhooks_compat.pc
dist_man_MANS += %D%/opal_memhooks_compat.3

# A folder of their own, because Open MPI has headers of the same names.
compatdir = $(includedir)/opal_memhooks_compat
compat_HEADERS = %D%/include/ompi_config.h
compat_ompidir = $(compatdir)/ompi
compat_ompi_HEADERS = %D%/include/ompi/constants.h
compat_ompi_includedir = $(compatdir)/ompi/include
compat_ompi_include_HEADERS = %D%/include/ompi/include/constants.h
compat_memorydir = $(compatdir)/opal/memory
compat_memory_HEADERS = %D%/include/opal/memory/memory.h
compat_memoryhooksdir = $(compatdir)/opal/memoryhooks
compat_memoryhooks_HEADERS = %D%/include/opal/memoryhooks/memory.h
compat_runtimedir = $(compatdir)/opal/runtime
compat_runtime_HEADERS = %D%/include/opal/runtime/opal.h
endif

libopal_memhooks_compat_la_SOURCES = %D%/compat.c \
	%D%/handlers.c %D%/handlers.h
libopal_memhooks_compat_la_CFLAGS = $(AM_CFLAGS) -fvisibility=hidden
libopal_memhooks_compat_la_LIBADD = $(SYMBOLS) libopal_memhooks.la
libopal_memhooks_compat_la_LDFLAGS = -version-info 0:0:0 $(HOOK_LDFLAGS)
