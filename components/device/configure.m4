dnl The GPU add-on needs no vendor's package, since it binds to a runtime by name.
OMH_PART([device], [the CUDA, ROCm and Level Zero add-on], [
	AS_IF([test $omh_os != linux], [why_not="those runtimes are for Linux"])])
OMH_ADD_ON([device], [CUDA, ROCm and Level Zero devices for opal_memhooks], [], [$DL_LIBS -pthread])
