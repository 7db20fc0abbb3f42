# The core's man pages, a link for each further name on any page, and the manual itself.
dist_man_MANS += docs/man/omh_cache_create.3 docs/man/omh_cache_get.3 docs/man/omh_component_read.3 \
	docs/man/omh_init.3 docs/man/omh_release_subscribe.3 docs/man/omh_watch_add.3 \
	docs/man/omh_backend.3 docs/man/opal_memhooks.7

# automake leaves out the man page of a part that this build does not have.
dist-hook:
	cd $(srcdir) && find docs components contrib -type f \
		\( -name '*.md' -o -name '*.svg' -o -name '*.[1357]' \) | \
		tar -cf - -T - | (cd $(abs_builddir)/$(distdir) && tar -xf -)

# Prints "page name" for each further name in the NAME section of a page of section 3.
man_aliases = for page in $(dist_man_MANS); do case $$page in *.3) \
	awk -v page="$${page\#\#*/}" '/^\.S[hH]/ { on = /NAME/; next } \
		on { last = sub(/\\-.*|^\.Nd.*/, ""); gsub(/^\.Nm|,/, " "); \
			for (i = 1; i <= NF; i++) if ($$i ".3" != page) print page, $$i ".3"; \
			if (last) exit }' $(srcdir)/$$page;; esac; done

# The man pages point to these. Found by name, so a new page needs no line here.
manual_pages = cd $(srcdir)/docs && find . -name '*.md' -o -name '*.svg'
dist_doc_DATA = CHANGELOG.md

install-data-local:
	$(MKDIR_P) "$(DESTDIR)$(docdir)/tables"
	@for page in $$($(manual_pages)); do \
		$(INSTALL_DATA) "$(srcdir)/docs/$$page" "$(DESTDIR)$(docdir)/$$page" || exit; done

uninstall-local:
	@for page in $$($(manual_pages)); do rm -f "$(DESTDIR)$(docdir)/$$page"; done

install-data-hook:
	@$(man_aliases) | while read -r page alias; do \
		ln -sf "$$page" "$(DESTDIR)$(man3dir)/$$alias" || exit; done

uninstall-hook:
	@$(man_aliases) | while read -r page alias; do rm -f "$(DESTDIR)$(man3dir)/$$alias"; done
