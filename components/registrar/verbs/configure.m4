dnl The verbs registrar is built where its library is found.
OMH_PACKAGE([VERBS], [libibverbs])
OMH_PART([verbs], [the verbs registrar], [
	AS_IF([test "$have_VERBS" = no], [why_not="libibverbs is not installed"])])
omh_saved_cppflags=$CPPFLAGS
CPPFLAGS="$CPPFLAGS $VERBS_CFLAGS"
AC_CHECK_DECLS([ibv_reg_dmabuf_mr, ibv_is_fork_initialized], [], [], [[#include <infiniband/verbs.h>]])
CPPFLAGS=$omh_saved_cppflags
OMH_ADD_ON([verbs], [A registrar for opal_memhooks over ibv_reg_mr], [libibverbs])
