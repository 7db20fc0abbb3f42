COMPONENT_TESTS = test/components/suite.sh test/components/symbols.sh \
	test/components/without-patcher.sh test/components/glibcs.sh
EXTRA_DIST += $(COMPONENT_TESTS) test/components/build.sh test/components/expect.h \
	test/components/greedy_dlsym.c test/components/host.c test/components/init_race.c test/components/new_delete.cc \
	test/components/packages.txt

if BUILD_PTMALLOC
TESTS += $(COMPONENT_TESTS)
check_PROGRAMS += test/components/admission test/components/blocks test/components/report \
	test/components/suite
endif

test_components_admission_CFLAGS = $(AM_CFLAGS) -fno-builtin
test_components_admission_LDADD = $(SYMBOLS) $(CORE) $(DL_LIBS)
test_components_blocks_CFLAGS = $(AM_CFLAGS) -fno-builtin
test_components_blocks_LDADD = $(SYMBOLS) $(CORE)
test_components_blocks_LDFLAGS = $(KEEP_SYMBOLS)
test_components_report_LDADD = $(SYMBOLS) $(CORE)
test_components_report_LDFLAGS = $(KEEP_SYMBOLS)
test_components_suite_LDADD = $(SYMBOLS) libroutes.la
test_components_suite_LDFLAGS = $(KEEP_SYMBOLS)
