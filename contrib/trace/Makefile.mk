# The trace reader needs libc alone, and the benchmarks use it too.
noinst_LTLIBRARIES += libreader.la
libreader_la_SOURCES = \
	contrib/trace/reader.c contrib/trace/reader.h \
	contrib/trace/scan.c contrib/trace/scan.h
