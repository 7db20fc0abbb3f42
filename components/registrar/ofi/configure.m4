OMH_PACKAGE([OFI], [libfabric >= 1.9])
OMH_PART([ofi], [the libfabric registrar], [
	AS_IF([test "$have_OFI" = no], [why_not="libfabric 1.9 or later is not installed"])])
AC_CONFIG_FILES([components/registrar/ofi/opal_memhooks_ofi.pc])
