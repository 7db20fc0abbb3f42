EXTRA_DIST += contrib/site/modulefile.in contrib/site/opal_memhooks.spec contrib/site/package.py \
	contrib/site/packages.txt contrib/site/slurm-task-prolog.in

if BUILD_TOOL_PRELOAD
moduledir = $(datadir)/modulefiles/opal_memhooks
module_DATA = contrib/site/@PACKAGE_VERSION@
pkgdata_SCRIPTS = contrib/site/slurm-task-prolog
CLEANFILES += $(module_DATA) $(pkgdata_SCRIPTS)
endif
if SYMBOLS_BY_DEFAULT
module_symbols = ptmalloc interpose
endif

# Not by configure, which leaves ${prefix} in the folders' names.
fill_in_site = $(MKDIR_P) contrib/site && sed -e 's|[@]bindir@|$(bindir)|' \
	-e 's|[@]libdir@|$(libdir)|' -e 's|[@]mandir@|$(mandir)|' \
	-e 's|[@]pkgconfigdir@|$(pkgconfigdir)|' -e 's|[@]symbols@|$(module_symbols)|'
contrib/site/@PACKAGE_VERSION@: contrib/site/modulefile.in Makefile
	$(AM_V_GEN)$(fill_in_site) $(srcdir)/contrib/site/modulefile.in >$@
contrib/site/slurm-task-prolog: contrib/site/slurm-task-prolog.in Makefile
	$(AM_V_GEN)$(fill_in_site) $(srcdir)/contrib/site/slurm-task-prolog.in >$@

# Automake removes only files. The folders that have our name go too, unless they hold a site's own.
.PHONY: uninstall-folders
uninstall-hook: uninstall-folders
uninstall-folders:
	for folder in "$(pkglibdir)" "$(pkgdatadir)" "$(pkgincludedir)" "$(docdir)" "$(cmakedir)" \
		"$(datadir)/modulefiles/opal_memhooks" "$(compatdir)"; do \
		test ! -d "$(DESTDIR)$$folder" || \
			find "$(DESTDIR)$$folder" -depth -type d -empty -exec rmdir {} \; ; \
	done
