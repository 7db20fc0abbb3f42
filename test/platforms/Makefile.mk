platform_scripts = test/platforms/late_load.sh test/platforms/markings.sh
EXTRA_DIST += $(platform_scripts) test/platforms/late_load.c

if OS_LINUX
TESTS += $(platform_scripts)
if HAVE_CHECK
check_PROGRAMS += test/platforms/sentences
TESTS += test/platforms/sentences
test_platforms_sentences_CFLAGS = $(AM_CFLAGS) $(CHECK_CFLAGS)
test_platforms_sentences_LDADD = $(CORE) $(CHECK_LIBS)
endif
endif
