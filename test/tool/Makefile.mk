EXTRA_DIST += \
	test/tool/extremes.trace test/tool/fuzz.sh test/tool/fuzz_trace.c test/tool/late_host.c \
	test/tool/mpi_calls.c test/tool/packages.txt test/tool/page.sh test/tool/report.py \
	test/tool/report.sh test/tool/run.sh test/tool/run_mpi.sh test/tool/trace.sh \
	test/tool/lines.trace test/tool/lines.sh test/tool/halo.c test/tool/version1.trace

if OS_LINUX
check_PROGRAMS += test/tool/writer
TESTS += test/tool/trace.sh
endif
test_tool_writer_SOURCES = test/tool/writer.c
test_tool_writer_CPPFLAGS = $(AM_CPPFLAGS) -I$(top_srcdir)/components/registrar/null
test_tool_writer_LDADD = libopal_memhooks_null.la $(CORE)
test_tool_writer_LDFLAGS = -no-install

if BUILD_TOOL
TESTS += test/tool/fuzz.sh test/tool/page.sh test/tool/report.sh
endif
if BUILD_TOOL_PRELOAD
TESTS += test/tool/lines.sh test/tool/run.sh test/tool/run_mpi.sh
endif
