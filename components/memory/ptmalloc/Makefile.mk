# For a program of this tree. libtool would move a plain -Wl,--no-as-needed behind the libraries.
SYMBOLS = libopal_memhooks_ptmalloc.la libopal_memhooks_interpose.la
KEEP_SYMBOLS = -XCClinker -Wl,--no-as-needed

if BUILD_PTMALLOC
lib_LTLIBRARIES += libopal_memhooks_ptmalloc.la
dist_man_MANS += components/memory/ptmalloc/opal_memhooks_ptmalloc.7
endif
if SYMBOLS_BY_DEFAULT
CORE += $(SYMBOLS)
endif

libopal_memhooks_ptmalloc_la_SOURCES = \
	components/memory/ptmalloc/blocks.c components/memory/ptmalloc/blocks.h \
	components/memory/ptmalloc/trampoline.c components/memory/ptmalloc/trampoline.h \
	components/memory/ptmalloc/hooks.c \
	components/memory/ptmalloc/ptmalloc.c \
	components/memory/ptmalloc/symbols.c
libopal_memhooks_ptmalloc_la_CFLAGS = $(AM_CFLAGS) -fvisibility=hidden
libopal_memhooks_ptmalloc_la_LIBADD = libopal_memhooks_interpose.la libopal_memhooks.la $(DL_LIBS)
libopal_memhooks_ptmalloc_la_LDFLAGS = -version-info 0:0:0 $(HOOK_LDFLAGS)
