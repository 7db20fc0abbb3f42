dnl The components need nothing of Open MPI to build. Their tests need its internal headers.
OMH_PACKAGE([BRIDGE_OMPI], [ompi-c >= 4.1])
OMH_PART([ompi-bridge], [the components for Open MPI], [
	AS_IF([test $omh_os != linux], [why_not="it is for Linux"],
	      [test "$enable_shared" != yes], [why_not="components are shared libraries"])])
