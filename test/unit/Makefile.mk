# The core with components that the tests control. test/stress has it with the real ones.
EXTRA_DIST += test/unit/packages.txt
if HAVE_CHECK
if OS_LINUX
check_LTLIBRARIES += test/unit/libcore.la test/unit/libmock.la
test_unit_libcore_la_SOURCES = $(core_sources) $(gpr_only_sources) test/unit/fake.c test/unit/fake.h
test_unit_libcore_la_CFLAGS = $(AM_CFLAGS) -DOMH_PAUSE_POINTS
test_unit_libcore_la_LIBADD = $(DL_LIBS)
test_unit_libmock_la_SOURCES = test/unit/mock.c test/unit/mock.h
test_unit_libmock_la_CFLAGS = $(AM_CFLAGS) $(CHECK_CFLAGS)
test_unit_libmock_la_LIBADD = $(CHECK_LIBS)

unit_tests = test/unit/cache test/unit/events test/unit/evict test/unit/framework \
	test/unit/interleavings test/unit/limits test/unit/model test/unit/threads test/unit/transport
unit_libs = test/unit/libmock.la test/unit/libcore.la
check_PROGRAMS += $(unit_tests)
TESTS += $(unit_tests)
test_unit_cache_LDADD = $(unit_libs)
test_unit_events_LDADD = $(unit_libs)
test_unit_framework_LDADD = $(unit_libs)
test_unit_evict_SOURCES = test/unit/evict.c test/bench/optimum.c test/bench/optimum.h
test_unit_evict_LDADD = $(unit_libs)
test_unit_interleavings_LDADD = $(unit_libs)
test_unit_limits_LDADD = $(unit_libs)
test_unit_transport_LDADD = $(unit_libs)
test_unit_model_LDADD = $(unit_libs)
test_unit_threads_LDADD = $(unit_libs)
endif
endif
