OMH_PART([locality], [the locality check of omh doctor], [
	PKG_CHECK_MODULES([DOCTOR_HWLOC], [hwloc >= 2.0 hwloc < 3],
		[AC_DEFINE([DOCTOR_WITH_HWLOC], [1], [Whether omh doctor checks locality.])],
		[why_not="hwloc 2 is not installed"])])

dnl omh doctor loads libfabric at run time.
AC_CHECK_HEADERS([rdma/fabric.h])
