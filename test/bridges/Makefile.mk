EXTRA_DIST += test/bridges/adapter.c test/bridges/adapter.h test/bridges/applications/check.sh \
	test/bridges/applications/exchange.py test/bridges/applications/launch.sh \
	test/bridges/common.sh test/bridges/doors.c test/bridges/doors.sh \
	test/bridges/fabric.c test/bridges/fake_component.c test/bridges/fake_component.h \
	test/bridges/grdma.c test/bridges/grdma_speed.sh test/bridges/guard_speed.sh \
	test/bridges/hit_speed.c test/bridges/late.c test/bridges/libfabric.sh \
	test/bridges/ompi.sh test/bridges/ompi5.sh test/bridges/ompi_abi.sh \
	test/bridges/ompi_layout.c test/bridges/ompi_module.c test/bridges/ompi_threads.h \
	test/bridges/one_sided.c test/bridges/other_abi.c test/bridges/packages.txt \
	test/bridges/put_speed.c test/bridges/rcache.c test/bridges/runtime.h \
	test/bridges/scenarios.c test/bridges/softroce.sh test/bridges/stamps.c \
	test/bridges/stamps.h test/bridges/ucp.c test/bridges/ucx.sh

if BUILD_OMPI_BRIDGE
TESTS += test/bridges/ompi_abi.sh
if HAVE_BRIDGE_OMPI
TESTS += test/bridges/ompi.sh test/bridges/ompi5.sh
endif
endif
if OS_LINUX
if BRIDGE_MODULES
TESTS += test/bridges/doors.sh
if BUILD_UCX_BRIDGE
if HAVE_BRIDGE_UCX
TESTS += test/bridges/ucx.sh
endif
SOFTROCE_CHECKS += check-softroce-bridges
endif
if BUILD_LIBFABRIC_BRIDGE
if BUILD_VERBS_BRIDGE
TESTS += test/bridges/libfabric.sh
endif
endif
endif
endif

# Outside make check: one boots a guest, and the others take times.
check-softroce-bridges: all
	@$(AM_TESTS_ENVIRONMENT) bash $(abs_top_srcdir)/test/bridges/softroce.sh
check-applications: all
	@$(AM_TESTS_ENVIRONMENT) bash $(abs_top_srcdir)/test/bridges/applications/check.sh
bench-grdma: all
	@$(AM_TESTS_ENVIRONMENT) bash $(abs_top_srcdir)/test/bridges/grdma_speed.sh
bench-guards: all
	@$(AM_TESTS_ENVIRONMENT) bash $(abs_top_srcdir)/test/bridges/guard_speed.sh
soak-guards: all
	@export BRIDGE_ROUNDS=$${BRIDGE_ROUNDS:-10000}; $(AM_TESTS_ENVIRONMENT) bash -c \
		'bash "$$0/ucx.sh" && bash "$$0/libfabric.sh"' $(abs_top_srcdir)/test/bridges
.PHONY: soak-guards bench-guards check-softroce-bridges check-applications bench-grdma
