EXTRA_DIST += test/darwin/cross.sh test/darwin/lint-flags test/darwin/packages.txt
.PHONY: check-macos

if OS_DARWIN
check_PROGRAMS += test/darwin/native
TESTS += test/darwin/native
test_darwin_native_SOURCES = test/darwin/native.c test/darwin/layout.h
test_darwin_native_CPPFLAGS = $(AM_CPPFLAGS) $(NULL_CPPFLAGS)
test_darwin_native_LDADD = libopal_memhooks_null.la $(CORE)

check-macos: test/darwin/native
	test/darwin/native
else
TESTS += test/darwin/cross.sh

if HAVE_CHECK
check_PROGRAMS += test/darwin/model
TESTS += test/darwin/model
test_darwin_model_SOURCES = \
	test/darwin/calls.c test/darwin/model.c test/darwin/model.h test/darwin/zones.c \
	test/darwin/sdk/mach/mach.h test/darwin/sdk/malloc/malloc.h \
	components/memory/darwin/darwin.c components/memory/darwin/state.c \
	components/memory/darwin/zones.c
test_darwin_model_CPPFLAGS = $(AM_CPPFLAGS) -I$(top_srcdir)/test/darwin/sdk $(CHECK_CFLAGS)
test_darwin_model_LDADD = $(CHECK_LIBS)
endif
endif
