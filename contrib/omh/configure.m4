OMH_PACKAGE([JANSSON], [jansson])
OMH_PACKAGE([LIBDW], [libdw])
OMH_PACKAGE([ZLIB], [zlib])
OMH_PART([tool], [the omh tool], [
	AS_IF([test $omh_os != linux], [why_not="it runs on Linux only"],
	      [test "$have_JANSSON" = no], [why_not="jansson is not installed"])])
AM_CONDITIONAL([BUILD_TOOL_PRELOAD], [test "$build_tool" = yes && test "$enable_shared" = yes])
