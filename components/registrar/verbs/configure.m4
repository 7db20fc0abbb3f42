OMH_PACKAGE([VERBS], [libibverbs])
OMH_PART([verbs], [the verbs registrar], [
	AS_IF([test "$have_VERBS" = no], [why_not="libibverbs is not installed"])])
AC_CONFIG_FILES([components/registrar/verbs/opal_memhooks_verbs.pc])
