OMH_MEMORY_COMPONENT([patcher], [BUILT_IN], [
	AS_IF([test $omh_os != linux], [why_not="it is for Linux"],
	      [test ! -d "$srcdir/components/memory/patcher/arch/$omh_cpu"],
		[why_not="it has not been ported to $host_cpu"])
])
