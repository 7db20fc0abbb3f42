OMH_PACKAGE([BRIDGE_FABRIC], [libfabric >= 1.14])
OMH_PART([libfabric-bridge], [the bridge to libfabric], [
	AS_IF([test $omh_os != linux], [why_not="it is for Linux"],
	      [test "$have_BRIDGE_FABRIC" = no], [why_not="libfabric 1.14 or later is not installed"],
	      [AC_CHECK_HEADER([sys/queue.h], [], [why_not="sys/queue.h is missing"])])])
OMH_ADD_ON([libfabric], [Guards the registration cache of libfabric with opal_memhooks], [],
	[-lopal_memhooks_bridge $DL_LIBS])
