EXTRA_DIST += contrib/site/modulefile.in contrib/site/opal_memhooks.spec contrib/site/package.py \
	contrib/site/packages.txt

if BUILD_TOOL_PRELOAD
moduledir = $(datadir)/modulefiles/opal_memhooks
module_DATA = contrib/site/@PACKAGE_VERSION@
CLEANFILES += $(module_DATA)
endif
if SYMBOLS_BY_DEFAULT
module_symbols = ptmalloc interpose
endif

# Not by configure, which leaves ${prefix} in the folders' names.
contrib/site/@PACKAGE_VERSION@: contrib/site/modulefile.in Makefile
	$(AM_V_GEN)$(MKDIR_P) contrib/site && sed -e 's|[@]bindir@|$(bindir)|' \
		-e 's|[@]libdir@|$(libdir)|' -e 's|[@]mandir@|$(mandir)|' \
		-e 's|[@]pkgconfigdir@|$(pkgconfigdir)|' -e 's|[@]symbols@|$(module_symbols)|' \
		$(srcdir)/contrib/site/modulefile.in >$@
