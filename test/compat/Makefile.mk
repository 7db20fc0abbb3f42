# The classic API's test, which builds its programs as a user would.
EXTRA_DIST += test/compat/classic.sh test/compat/classic.c test/compat/classic_cxx.cc \
	test/compat/lint-flags
if BUILD_COMPAT
TESTS += test/compat/classic.sh
endif
