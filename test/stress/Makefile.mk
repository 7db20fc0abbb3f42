EXTRA_DIST += test/stress/packages.txt test/stress/protocol.pml test/stress/protocol.sh \
	test/stress/sanitizers.sh test/stress/fuzz_settings.c test/stress/lint-flags \
	test/stress/defences.sh
TESTS += test/stress/protocol.sh

if OS_LINUX
check_PROGRAMS += test/stress/unload
TESTS += test/stress/unload
test_stress_unload_CPPFLAGS = $(AM_CPPFLAGS) \
	-DLIBRARY='"$(abs_top_builddir)/.libs/libopal_memhooks.so"'
test_stress_unload_LDADD = $(DL_LIBS)
EXTRA_test_stress_unload_DEPENDENCIES = $(CORE)

if HAVE_CHECK
check_PROGRAMS += test/stress/process
TESTS += test/stress/process test/stress/sanitizers.sh
test_stress_process_LDADD = test/unit/libmock.la $(CORE)
AM_TESTS_ENVIRONMENT += export CORE_SOURCES='$(core_sources) $(gpr_only_sources)';
endif
endif

# ARGS chooses the rows whose name contains it.
check-defences: test-tarball
	@$(AM_TESTS_ENVIRONMENT) bash $(top_srcdir)/test/stress/defences.sh $(ARGS)
.PHONY: check-defences
