OMH_PART([verbs-bridge], [the cache beneath verbs], [
	AS_IF([test $omh_os != linux], [why_not="it is for Linux"],
	      [test "$enable_shared" = no], [why_not="it is a shared library"],
	      [test "$have_VERBS" = no], [why_not="libibverbs is not installed"])])
