EXTRA_DIST += test/matrix/build.sh test/matrix/inside.sh test/matrix/run

EXTRA_PROGRAMS += test/matrix/hardened
CLEANFILES += test/matrix/hardened
test_matrix_hardened_SOURCES = test/matrix/cet.c test/matrix/cet.h test/matrix/hardened.c
test_matrix_hardened_LDADD = $(CORE) $(DL_LIBS)
test_matrix_hardened_LDFLAGS = $(KEEP_SYMBOLS)

# What inside.sh runs.
if HAVE_CHECK
matrix_suites = test/routes/levels
endif
matrix-programs: $(BUILT_SOURCES) config.h
	$(MAKE) $(AM_MAKEFLAGS) omh routes_plugin.la test/components/admission test/components/blocks \
		test/components/suite test/matrix/hardened test/routes/routes test/routes/soak $(matrix_suites)

# Outside make check: it downloads kernels and compilers, and boots guests. ARGS chooses rows.
check-matrix: matrix-programs
	@$(AM_TESTS_ENVIRONMENT) $(top_srcdir)/test/matrix/run $(ARGS)
.PHONY: check-matrix matrix-programs
