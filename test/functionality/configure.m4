dnl omh-functionality needs MPI to reach every node.
OMH_PART([functionality], [the omh-functionality acceptance test], [
	AS_IF([test "$have_MPI" = no], [why_not="MPI is not installed"])])
