# The tests of omh check, and of the verdicts of omh doctor.
EXTRA_DIST += \
	test/check/applications.sh test/check/check.sh test/check/common.sh test/check/counts.py \
	test/check/coverage.py test/check/coverage.sh test/check/doctor.sh test/check/forgetful.c \
	test/check/generate.py test/check/generated.sh test/check/halo.f90 test/check/jobs.c \
	test/check/jobs.sh test/check/keys.c test/check/packages.txt test/check/parallel_h5.py \
	test/check/pending.c test/check/scenes.c test/check/softroce.sh test/check/spare.c

if BUILD_TOOL_PRELOAD
TESTS += \
	test/check/check.sh test/check/coverage.sh test/check/doctor.sh test/check/generated.sh \
	test/check/jobs.sh
endif

# omh check and omh doctor --mpi against real stale keys, in an emulated guest.
SOFTROCE_CHECKS += check-softroce-check
check-softroce-check: all
	$(AM_TESTS_ENVIRONMENT) bash $(top_srcdir)/test/check/softroce.sh
# omh check on real programs: nothing found, no result changed, and what it costs.
check-applications-check: all
	$(AM_TESTS_ENVIRONMENT) bash $(top_srcdir)/test/check/applications.sh
.PHONY: check-softroce-check check-applications-check
