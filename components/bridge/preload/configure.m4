dnl Before 2.34, glibc has dlopen in libdl. The preload must load there too, wherever it was built.
AC_CHECK_DECL([__GLIBC__], [OLD_LIBDL=-Wl,--push-state,--no-as-needed,-l:libdl.so.2,--pop-state], [],
	[#include <limits.h>])
AC_SUBST([OLD_LIBDL])
