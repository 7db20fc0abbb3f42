PATCHER_STORIES = test/patcher/aarch64.sh test/patcher/allocators.sh test/patcher/checkers.sh \
	test/patcher/fallback.sh test/patcher/fuzz.sh test/patcher/glibcs.sh test/patcher/guest.sh \
	test/patcher/meddlers.sh test/patcher/neighbours.sh test/patcher/python.sh \
	test/patcher/survey.sh test/patcher/uprobes.sh
EXTRA_DIST += $(PATCHER_STORIES) test/patcher/common.sh test/patcher/fuzz.c test/patcher/late.py \
	test/patcher/applications test/patcher/foreign.c test/patcher/level.c \
	test/patcher/objdump.sh test/patcher/packages.txt

if OS_LINUX
check_PROGRAMS += test/patcher/calls
TESTS += test/patcher/calls
test_patcher_calls_LDADD = $(CORE)
endif

if BUILD_PATCHER
check_PROGRAMS += test/patcher/starts
TESTS += test/patcher/starts
test_patcher_starts_LDADD = $(CORE)

if PATCHER_TEST_MODULES
check_PROGRAMS += test/patcher/apart test/patcher/damage test/patcher/steps test/patcher/stubs
TESTS += test/patcher/stubs $(PATCHER_STORIES)
test_patcher_apart_LDADD = $(DL_LIBS)
test_patcher_steps_SOURCES = test/patcher/steps.c test/patcher/harness.h
test_patcher_steps_LDADD = $(CORE) $(DL_LIBS)
# No wrapper script, which would run under the allocators that the tests preload.
test_patcher_steps_LDFLAGS = -no-install -export-dynamic
test_patcher_stubs_CFLAGS = $(AM_CFLAGS) -fexceptions
test_patcher_stubs_LDADD = test/patcher/libregisters.la $(CORE) $(DL_LIBS)

check_LTLIBRARIES += test/patcher/allocator.la test/patcher/libregisters.la \
	test/patcher/go_note.la test/patcher/go_symbol.la test/patcher/meddler.la \
	test/patcher/opaque.la test/patcher/rogue.la test/patcher/unseen.la
PATCHER_MODULE = -avoid-version -shared -rpath /nowhere
test_patcher_allocator_la_SOURCES = test/patcher/allocator.c test/patcher/raw.h
test_patcher_allocator_la_CFLAGS = $(AM_CFLAGS) -fno-builtin
test_patcher_allocator_la_LDFLAGS = -module $(PATCHER_MODULE)
# Without unwind tables nobody can tell where its instructions begin.
test_patcher_opaque_la_SOURCES = test/patcher/allocator.c
test_patcher_opaque_la_CFLAGS = $(test_patcher_allocator_la_CFLAGS)
test_patcher_opaque_la_LDFLAGS = -module $(PATCHER_MODULE) -Wl,--no-eh-frame-hdr
test_patcher_go_note_la_SOURCES = test/patcher/go_model.c
test_patcher_go_note_la_CPPFLAGS = $(AM_CPPFLAGS) -DMARK_BY_NOTE
test_patcher_go_note_la_LDFLAGS = -module $(PATCHER_MODULE)
test_patcher_go_symbol_la_SOURCES = test/patcher/go_model.c
test_patcher_go_symbol_la_LDFLAGS = -module $(PATCHER_MODULE)
test_patcher_meddler_la_LIBADD = $(DL_LIBS)
test_patcher_meddler_la_LDFLAGS = -module $(PATCHER_MODULE)
test_patcher_rogue_la_LIBADD = $(DL_LIBS)
test_patcher_rogue_la_LDFLAGS = -module $(PATCHER_MODULE) -Wl,-z,noseparate-code
test_patcher_unseen_la_LDFLAGS = -module $(PATCHER_MODULE)
test_patcher_libregisters_la_LDFLAGS = $(PATCHER_MODULE)
test_patcher_libregisters_la_SOURCES = $(arch_patcher_test)
endif

if CPU_X86_64
check_LTLIBRARIES += test/patcher/libcode.la
test_patcher_libcode_la_SOURCES = test/patcher/bare.c components/memory/patcher/arch/x86_64/code.c \
	components/memory/patcher/arch/x86_64/decode.c components/memory/patcher/arch/x86_64/flow.c \
	components/memory/patcher/deadline.c components/memory/patcher/names.c \
	components/memory/patcher/object.c components/memory/patcher/scan.c \
	components/memory/patcher/state.c $(arch_syscall)
test_patcher_libcode_la_CFLAGS = $(AM_CFLAGS)
check_PROGRAMS += test/patcher/decode test/patcher/files test/patcher/flip test/patcher/sites
TESTS += test/patcher/flip test/patcher/objdump.sh test/patcher/sites
test_patcher_decode_LDADD = test/patcher/libcode.la
test_patcher_files_LDADD = test/patcher/libcode.la
test_patcher_flip_LDADD = test/patcher/libcode.la
test_patcher_sites_LDADD = test/patcher/libcode.la
endif
endif
