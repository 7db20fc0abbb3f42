dnl Before 2.34, glibc has dlopen in libdl. The preload must load there too: see old_libdl.c.
AC_CHECK_DECL([__GLIBC__], [OLD_LIBDL=-Wl,--push-state,--no-as-needed,components/bridge/preload/old_libdl.stub,--pop-state],
	[],
	[#include <limits.h>])
AC_SUBST([OLD_LIBDL])
