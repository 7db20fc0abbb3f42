OMH_PACKAGE([BRIDGE_OMPI], [ompi-c >= 4.1])
OMH_PART([ompi-bridge], [the components for Open MPI], [
	AS_IF([test $omh_os != linux], [why_not="it is for Linux"],
	      [test "$enable_shared" != yes], [why_not="components are shared libraries"],
	      [test "$have_BRIDGE_OMPI" = no], [why_not="Open MPI 4.1 or later is not installed"],
	      [omh_saved_cppflags=$CPPFLAGS
	       CPPFLAGS="$CPPFLAGS $BRIDGE_OMPI_CFLAGS"
	       AC_CHECK_HEADER([ompi/mca/hook/hook.h], [],
			[why_not="Open MPI was configured without --with-devel-headers"], [ ])
	       CPPFLAGS=$omh_saved_cppflags])])
