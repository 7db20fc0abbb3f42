AC_PREREQ([2.69])
AC_INIT([opal_memhooks], [0.3.0])
AC_CONFIG_SRCDIR([opal_memhooks/opal_memhooks.h])
AC_CONFIG_AUX_DIR([build-aux])
AC_CONFIG_MACRO_DIR([m4])
AC_CONFIG_HEADERS([config.h])
AC_CANONICAL_HOST
AM_INIT_AUTOMAKE([1.14 foreign subdir-objects tar-ustar -Wall -Wno-portability])
AM_SILENT_RULES([yes])

AC_PROG_CC
AC_PROG_CXX
AM_PROG_AS
AM_PROG_AR
LT_INIT
PKG_PROG_PKG_CONFIG
PKG_INSTALLDIR

AC_ARG_WITH([peers],
	[AS_HELP_STRING([--with-peers=DIR], [where contrib/fetch-peers put the optional test peers])],
	[PEERS=$withval], [PEERS=])
AS_CASE([$PEERS], [no], [PEERS=], [/*|''], [], [AC_MSG_ERROR([--with-peers needs an absolute path])])
AC_SUBST([PEERS])

OMH_PACKAGE([CHECK], [check])
OMH_PACKAGE([MPI], [ompi-c], [mpich])
AC_ARG_VAR([MPIRUN], [the launcher for the tests that use MPI])
AC_PATH_PROGS([MPIRUN], [mpirun mpiexec])

dnl Every folder that Makefile.am includes may have its own checks, in configure.m4.
m4_esyscmd([for part in $(sed -n 's|^include \(.*\)/Makefile.mk$|\1/configure.m4|p' Makefile.am); do
	test ! -f "$part" || printf 'm4_%s(\133%s\135)\n' include "$part"; done])

AC_DEFINE_UNQUOTED([OMH_MEMORY_COMPONENTS(BUILT_IN, EXTERNAL)], [$omh_components],
	[The memory components of this build.])
AC_CONFIG_FILES([Makefile])
AC_OUTPUT

printf '\n%s\n%s\n\n' "$PACKAGE_STRING for $host" "$omh_summary"
