AS_CASE([$host_os], [linux*], [omh_os=linux], [darwin*], [omh_os=darwin],
	[AC_MSG_ERROR([$host_os is not supported: only Linux and macOS are])])
AM_CONDITIONAL([OS_LINUX], [test $omh_os = linux])
AM_CONDITIONAL([OS_DARWIN], [test $omh_os = darwin])
: "${omh_cpu:=other}"
AM_CONDITIONAL([CPU_OTHER], [test $omh_cpu = other])

AC_CHECK_SIZEOF([void *])
AS_IF([test "$ac_cv_sizeof_void_p" != 8], [AC_MSG_ERROR([only 64-bit targets are supported])])

omh_saved_libs=$LIBS
LIBS=
AC_SEARCH_LIBS([dlsym], [dl])
AC_SUBST([DL_LIBS], [$LIBS])
LIBS=$omh_saved_libs

dnl Code that a stub calls without saving the vector registers.
AS_IF([test $omh_os = linux], [GPR_ONLY_CFLAGS=$omh_gpr_only])
AC_SUBST([GPR_ONLY_CFLAGS])

dnl Libraries that every user of this build must link too.
AC_SUBST([PC_EXTRA_LIBS])
AC_CONFIG_FILES([opal_memhooks/opal_memhooks.pc])
OMH_SUMMARY([core], [yes])
