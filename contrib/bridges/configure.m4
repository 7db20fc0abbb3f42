dnl The bridges use their runtime's headers alone. Only the tests link to it.
OMH_PACKAGE([BRIDGE_OMPI], [ompi-c >= 4.1])
OMH_PACKAGE([BRIDGE_FABRIC], [libfabric >= 1.14])
OMH_PACKAGE([BRIDGE_UCX], [ucx-ucs >= 1.13], [ucx >= 1.13])
AM_CONDITIONAL([BRIDGE_MODULES], [test "$enable_shared" = yes])

OMH_PART([ompi-bridge], [the components for Open MPI], [
	AS_IF([test $omh_os != linux], [why_not="it is for Linux"],
	      [test "$enable_shared" != yes], [why_not="components are shared libraries"],
	      [test "$have_BRIDGE_OMPI" = no], [why_not="Open MPI 4.1 or later is not installed"],
	      [omh_saved_cppflags=$CPPFLAGS
	       CPPFLAGS="$CPPFLAGS $BRIDGE_OMPI_CFLAGS"
	       AC_CHECK_HEADER([ompi/mca/hook/hook.h], [],
			[why_not="Open MPI was configured without --with-devel-headers"], [ ])
	       CPPFLAGS=$omh_saved_cppflags])])
OMH_PART([libfabric-bridge], [the memory monitor for libfabric], [
	AS_IF([test $omh_os != linux], [why_not="it is for Linux"],
	      [test "$have_BRIDGE_FABRIC" = no], [why_not="libfabric 1.14 or later is not installed"],
	      [AC_CHECK_HEADER([sys/queue.h], [], [why_not="sys/queue.h is missing"])])])
OMH_PART([ucx-bridge], [the event source for UCX], [
	AS_IF([test $omh_os != linux], [why_not="it is for Linux"],
	      [test "$have_BRIDGE_UCX" = no], [why_not="UCX 1.13 or later is not installed"])])
AC_CONFIG_FILES([contrib/bridges/opal_memhooks_libfabric.pc contrib/bridges/opal_memhooks_ucx.pc])
