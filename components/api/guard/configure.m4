dnl The guarded buffers need nothing; placing them on a NUMA node needs hwloc.
OMH_PART([guard], [the guarded buffers], [:])
OMH_PART([placement], [NUMA placement of guarded buffers], [
	AS_IF([test "$build_guard" = no], [why_not="it is part of guard"],
		[PKG_CHECK_MODULES([GUARD_HWLOC], [hwloc >= 2.1], [],
			[why_not="hwloc 2.1 or later is not installed"])])])
OMH_ADD_ON([guard], [Guarded communication buffers for opal_memhooks], [],
	[$GUARD_HWLOC_LIBS -pthread])
