EXTRA_DIST += contrib/omh/report/page.html

if BUILD_TOOL
dist_man_MANS += contrib/omh/report/omh-report.1 contrib/trace/omh-trace.5
endif

omh_SOURCES += \
	contrib/omh/report/analysis.c contrib/omh/report/analysis.h \
	contrib/omh/report/answer.c contrib/omh/report/answer.h \
	contrib/omh/report/cuts.c contrib/omh/report/cuts.h \
	contrib/omh/report/curve.c contrib/omh/report/curve.h \
	contrib/omh/report/notices.c contrib/omh/report/notices.h \
	contrib/omh/report/page.c \
	contrib/omh/report/places.c contrib/omh/report/places.h \
	contrib/omh/report/recording.c contrib/omh/report/recording.h \
	contrib/omh/report/remedies.c contrib/omh/report/remedies.h \
	contrib/omh/report/render.c contrib/omh/report/render.h \
	contrib/omh/report/replay.c contrib/omh/report/replay.h \
	contrib/omh/report/report.c \
	contrib/omh/report/runs.c contrib/omh/report/runs.h \
	contrib/omh/report/sketch.c contrib/omh/report/sketch.h \
	contrib/omh/report/sources.c contrib/omh/report/sources.h \
	contrib/omh/report/story.c contrib/omh/report/story.h \
	components/bridge/job/advice.c
omh_CPPFLAGS += -DPAGE_FILE='"$(top_srcdir)/contrib/omh/report/page.html"'
omh_LDADD += libreader.la
if HAVE_ZLIB
omh_CPPFLAGS += -DHAVE_ZLIB $(ZLIB_CFLAGS)
omh_LDADD += $(ZLIB_LIBS)
endif
# A variable, since a rule that names the object would replace automake's own.
page_object = contrib/omh/report/omh-page.$(OBJEXT)
$(page_object): contrib/omh/report/page.html
