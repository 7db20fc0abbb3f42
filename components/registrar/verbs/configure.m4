OMH_PACKAGE([VERBS], [libibverbs])
OMH_PART([verbs], [the verbs registrar], [
	AS_IF([test "$have_VERBS" = no], [why_not="libibverbs is not installed"])])
omh_saved_cppflags=$CPPFLAGS
CPPFLAGS="$CPPFLAGS $VERBS_CFLAGS"
AC_CHECK_DECLS([ibv_reg_dmabuf_mr], [], [], [[#include <infiniband/verbs.h>]])
CPPFLAGS=$omh_saved_cppflags
AC_CONFIG_FILES([components/registrar/verbs/opal_memhooks_verbs.pc])
