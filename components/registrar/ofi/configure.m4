dnl The libfabric registrar is built where its library is found.
OMH_PACKAGE([OFI], [libfabric >= 1.9])
OMH_PART([ofi], [the libfabric registrar], [
	AS_IF([test "$have_OFI" = no], [why_not="libfabric 1.9 or later is not installed"])])
OMH_ADD_ON([ofi], [A registrar for opal_memhooks over libfabric fi_mr_reg], [libfabric])
