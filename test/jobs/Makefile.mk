EXTRA_DIST += test/jobs/churn.c test/jobs/fabric.c test/jobs/heap.c test/jobs/job \
	test/jobs/keep.sh test/jobs/meter.c test/jobs/other_malloc.c test/jobs/packages.txt

if OS_LINUX
if BUILD_TOOL_PRELOAD
TESTS += test/jobs/keep.sh
endif
if HAVE_CHECK
check_PROGRAMS += test/jobs/advice
TESTS += test/jobs/advice
test_jobs_advice_SOURCES = test/jobs/advice.c components/bridge/job/advice.c
test_jobs_advice_CFLAGS = $(AM_CFLAGS) $(CHECK_CFLAGS)
test_jobs_advice_LDADD = $(CHECK_LIBS)
endif
endif
