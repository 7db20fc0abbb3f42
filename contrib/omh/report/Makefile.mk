EXTRA_DIST += contrib/omh/report/page.html

# The trace reader needs libc alone, and the benchmarks use it too.
noinst_LTLIBRARIES += libreader.la
libreader_la_SOURCES = contrib/omh/report/reader.c contrib/omh/report/reader.h

omh_SOURCES += \
	contrib/omh/report/analysis.c contrib/omh/report/analysis.h \
	contrib/omh/report/model.c contrib/omh/report/model.h \
	contrib/omh/report/render.c contrib/omh/report/render.h \
	contrib/omh/report/replay.c contrib/omh/report/replay.h \
	contrib/omh/report/sketch.c contrib/omh/report/sketch.h \
	contrib/omh/report/report.c
omh_CPPFLAGS += -DPAGE_FILE='"$(top_srcdir)/contrib/omh/report/page.html"'
omh_LDADD += libreader.la
# A variable, since a rule that names the object would replace automake's own.
page_object = contrib/omh/report/omh-render.$(OBJEXT)
$(page_object): contrib/omh/report/page.html
