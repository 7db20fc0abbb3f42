# The tests of omh check, and of the verdicts of omh doctor.
EXTRA_DIST += \
	test/check/applications.sh test/check/check.sh test/check/common.sh test/check/counts.py \
	test/check/doctor.sh test/check/forgetful.c \
	test/check/keys.c test/check/packages.txt test/check/scenes.c test/check/softroce.sh

if BUILD_TOOL_PRELOAD
TESTS += test/check/check.sh test/check/doctor.sh
endif

# omh check and omh doctor --mpi against real stale keys, in an emulated guest.
SOFTROCE_CHECKS += check-softroce-check
check-softroce-check: all
	$(AM_TESTS_ENVIRONMENT) bash $(top_srcdir)/test/check/softroce.sh
# omh check on real programs: nothing found, and what it costs.
check-applications-check: all
	$(AM_TESTS_ENVIRONMENT) bash $(top_srcdir)/test/check/applications.sh
.PHONY: check-softroce-check check-applications-check
