dnl The bridge needs nothing of UCX to build. Its tests do.
OMH_PACKAGE([BRIDGE_UCX], [ucx-ucs >= 1.13], [ucx >= 1.13])
OMH_PART([ucx-bridge], [the bridge to UCX], [
	AS_IF([test $omh_os != linux], [why_not="it is for Linux"])])
OMH_ADD_ON([ucx], [Feeds the registration cache of UCX from opal_memhooks], [],
	[-lopal_memhooks_bridge $DL_LIBS])
