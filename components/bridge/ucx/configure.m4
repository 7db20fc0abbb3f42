OMH_PACKAGE([BRIDGE_UCX], [ucx-ucs >= 1.13], [ucx >= 1.13])
OMH_PART([ucx-bridge], [the bridge to UCX], [
	AS_IF([test $omh_os != linux], [why_not="it is for Linux"],
	      [test "$have_BRIDGE_UCX" = no], [why_not="UCX 1.13 or later is not installed"])])
OMH_ADD_ON([ucx], [Feeds the registration cache of UCX from opal_memhooks], [],
	[-lopal_memhooks_bridge $DL_LIBS])
