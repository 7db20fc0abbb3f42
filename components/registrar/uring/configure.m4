OMH_PACKAGE([URING], [liburing >= 2.1])
OMH_PART([uring], [the io_uring registrar], [
	AS_IF([test $omh_os != linux], [why_not="io_uring is Linux's"],
	      [test "$have_URING" = no], [why_not="liburing 2.1 or later is not installed"])])
AC_CONFIG_FILES([components/registrar/uring/opal_memhooks_uring.pc])
