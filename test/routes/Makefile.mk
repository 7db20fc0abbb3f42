route_tests = test/routes/routes.sh test/routes/unpinned.sh test/routes/soak.sh \
	test/routes/strict.sh test/routes/denied.sh test/routes/doctor.sh
EXTRA_DIST += $(route_tests) test/routes/common.sh \
	test/routes/near-device.xml test/routes/packages.txt test/routes/route-table

if OS_LINUX
TESTS += $(route_tests)
check_PROGRAMS += test/routes/column test/routes/deny test/routes/routes test/routes/soak
test_routes_column_LDADD = libroutes.la
test_routes_routes_LDADD = libroutes.la
test_routes_routes_CPPFLAGS = $(AM_CPPFLAGS)
if SYMBOLS_BY_DEFAULT
test_routes_routes_CPPFLAGS += -DNEEDS_SYMBOLS
endif
test_routes_soak_LDADD = libroutes.la

if HAVE_CHECK
TESTS += test/routes/awkward test/routes/levels test/routes/maps
check_PROGRAMS += test/routes/awkward test/routes/levels test/routes/maps
test_routes_levels_SOURCES = test/routes/levels.c test/routes/pinned_cache.c test/routes/pinned_cache.h
test_routes_levels_CFLAGS = $(AM_CFLAGS) $(CHECK_CFLAGS)
test_routes_levels_LDADD = libroutes.la $(CHECK_LIBS)
test_routes_awkward_SOURCES = test/routes/awkward.c test/routes/pinned_cache.c test/routes/pinned_cache.h
test_routes_awkward_CFLAGS = $(AM_CFLAGS) $(CHECK_CFLAGS)
test_routes_awkward_LDADD = libroutes.la $(CHECK_LIBS)
test_routes_maps_SOURCES = test/routes/maps.c opal_memhooks/base/maps_text.c opal_memhooks/base/spans.c
test_routes_maps_CFLAGS = $(AM_CFLAGS) $(CHECK_CFLAGS)
test_routes_maps_LDADD = $(CORE) $(CHECK_LIBS)

if BUILD_UFFD
TESTS += test/routes/uffd
check_PROGRAMS += test/routes/uffd
test_routes_uffd_SOURCES = test/routes/uffd.c test/routes/pinned_cache.c test/routes/pinned_cache.h
test_routes_uffd_CFLAGS = $(AM_CFLAGS) $(CHECK_CFLAGS)
test_routes_uffd_LDADD = libroutes.la $(CHECK_LIBS)
endif
endif

# At each of two levels.
SOAK_SECONDS = 600
soak: test/routes/routes$(EXEEXT) test/routes/soak$(EXEEXT) $(routesexec_LTLIBRARIES)
	@$(AM_TESTS_ENVIRONMENT) bash $(top_srcdir)/test/routes/soak.sh $(SOAK_SECONDS) $$(date +%s)

route-table: test/routes/column$(EXEEXT) $(routesexec_LTLIBRARIES) $(BENCH_MODULES)
	@$(AM_TESTS_ENVIRONMENT) $(top_srcdir)/test/routes/route-table \
		>route-table.md
	@tee $(top_srcdir)/docs/tables/routes.md <route-table.md && rm route-table.md
endif

.PHONY: route-table soak
