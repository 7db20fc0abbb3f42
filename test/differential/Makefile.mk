EXTRA_DIST += test/differential/exchange.py test/differential/packages.txt \
	test/differential/rows.sh test/differential/run

# Outside make check, since it boots a guest. ROWS chooses some: see test/differential/run --help.
check-differential: all
	@$(AM_TESTS_ENVIRONMENT) bash $(abs_top_srcdir)/test/differential/run $(ROWS)
.PHONY: check-differential
