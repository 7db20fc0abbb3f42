dnl omh-transfer needs MPI to start its two ranks.
OMH_PART([transfer], [omh-transfer, the example transport], [
	AS_IF([test "$have_MPI" = no], [why_not="no MPI library is installed"])])
