EXTRA_DIST += test/protect/command.sh test/protect/common.sh test/protect/mock_feed.c \
	test/protect/mock_ucp.c test/protect/mock_runtime.c test/protect/mock_verbs.c \
	test/protect/mock_verbs.h test/protect/mock_verbs.map test/protect/module.sh \
	test/protect/mpi.sh test/protect/softroce.sh test/protect/stacks.sh \
	test/protect/stale.c test/protect/verbs.c test/protect/verbs.sh

if BUILD_TOOL_PRELOAD
TESTS += test/protect/command.sh test/protect/module.sh
if BUILD_OMPI_BRIDGE
if HAVE_BRIDGE_OMPI
TESTS += test/protect/mpi.sh
endif
endif
if BUILD_VERBS_BRIDGE
SOFTROCE_CHECKS += check-softroce-protect
if HAVE_CHECK
TESTS += test/protect/verbs.sh
endif
endif
endif

# Outside make check, since it boots a guest.
check-softroce-protect: all
	@$(AM_TESTS_ENVIRONMENT) bash $(abs_top_srcdir)/test/protect/softroce.sh
.PHONY: check-softroce-protect
