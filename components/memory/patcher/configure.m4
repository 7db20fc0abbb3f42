OMH_MEMORY_COMPONENT([patcher], [BUILT_IN], [
	AS_IF([test $omh_os != linux], [why_not="it is for Linux"],
	      [test $omh_cpu = other], [why_not="it is for x86-64 and aarch64"])
])
