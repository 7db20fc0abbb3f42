dnl The classic API reports every block, which only the ptmalloc component sees.
OMH_PART([compat], [the classic OPAL API], [
	AS_IF([test "$build_ptmalloc" != yes], [why_not="needs ptmalloc"])
])
AC_CONFIG_FILES([components/api/classic/opal_memhooks_compat.pc])
