OMH_MEMORY_COMPONENT([ptmalloc], [EXTERNAL], [
	AS_IF([test "$build_interpose" != yes], [why_not="needs interpose"])
])

dnl A program that names none of their symbols needs them all the same, and ahead of libc.
AC_SUBST([SYMBOL_LIBS],
	["-Wl,--no-as-needed -lopal_memhooks_ptmalloc -lopal_memhooks_interpose"])
AS_IF([test "$build_ptmalloc" = yes && test "$build_patcher" != yes], [PC_EXTRA_LIBS=$SYMBOL_LIBS])
AM_CONDITIONAL([SYMBOLS_BY_DEFAULT], [test "$build_ptmalloc" = yes && test "$build_patcher" != yes])
