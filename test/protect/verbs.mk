EXTRA_DIST += test/protect/mock_runtime.c test/protect/mock_verbs.c test/protect/mock_verbs.map \
	test/protect/softroce.sh test/protect/stacks.sh test/protect/stale.c test/protect/verbs.c \
	test/protect/verbs.sh test/protect/verbs_cache.sh test/protect/verbs_commands.h \
	test/protect/verbs_host.c

if BUILD_TOOL_PRELOAD
if BUILD_VERBS_BRIDGE
TESTS += test/protect/verbs.sh
SOFTROCE_CHECKS += check-softroce-protect
if HAVE_CHECK
TESTS += test/protect/verbs_cache.sh
SOFTROCE_CHECKS += check-softroce-verbs-cache
endif
endif
endif

# Outside make check, since they boot a guest.
check-softroce-protect: all
	@$(AM_TESTS_ENVIRONMENT) bash $(abs_top_srcdir)/test/protect/softroce.sh
check-softroce-verbs-cache: all
	@$(AM_TESTS_ENVIRONMENT) bash $(abs_top_srcdir)/test/protect/verbs_cache.sh softroce
.PHONY: check-softroce-protect check-softroce-verbs-cache
