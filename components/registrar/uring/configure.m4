dnl The io_uring registrar is built where its library is found.
OMH_PACKAGE([URING], [liburing >= 2.1])
OMH_PART([uring], [the io_uring registrar], [
	AS_IF([test $omh_os != linux], [why_not="io_uring is Linux's"],
	      [test "$have_URING" = no], [why_not="liburing 2.1 or later is not installed"])])
OMH_ADD_ON([uring], [A registrar for opal_memhooks over io_uring fixed buffers], [],
	[$URING_LIBS -pthread])
