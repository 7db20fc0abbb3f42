# The guarded buffers' tests.
EXTRA_DIST += test/guard/cluster-node.xml test/guard/lint-flags

if HAVE_CHECK
if OS_LINUX
if BUILD_GUARD
check_PROGRAMS += test/guard/guard
TESTS += test/guard/guard
test_guard_guard_SOURCES = test/guard/guard.c test/guard/info.h
test_guard_guard_CPPFLAGS = $(AM_CPPFLAGS) $(GUARD_CPPFLAGS) $(NULL_CPPFLAGS) $(CHECK_CFLAGS)
test_guard_guard_LDADD = libopal_memhooks_guard.la libopal_memhooks_null.la $(CORE) $(CHECK_LIBS)

if BUILD_PLACEMENT
test_guard_guard_CPPFLAGS += -DWITH_PLACEMENT
check_PROGRAMS += test/guard/place
TESTS += test/guard/place
test_guard_place_SOURCES = test/guard/place.c test/guard/info.h
test_guard_place_CPPFLAGS = $(AM_CPPFLAGS) $(GUARD_CPPFLAGS) $(GUARD_HWLOC_CFLAGS) $(CHECK_CFLAGS) \
	-DXML_TOPOLOGY='"$(abs_top_srcdir)/test/guard/cluster-node.xml"'
test_guard_place_LDADD = libopal_memhooks_guard.la $(CORE) $(GUARD_HWLOC_LIBS) $(CHECK_LIBS)
endif
endif
endif
endif
