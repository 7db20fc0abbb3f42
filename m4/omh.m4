# The macros with which each folder's configure.m4 declares its part of the build.

# OMH_SUMMARY(part, "yes" or "no (why)"): a line of the summary that ends configure.
AC_DEFUN([OMH_SUMMARY], [omh_summary="$omh_summary
$(printf '  %-24s %s' "$1" "$2")"])

# OMH_PACKAGE(NAME, module, [other module]): an optional pkg-config dependency.
# Sets NAME_CFLAGS, NAME_LIBS, have_NAME (yes or no) and the conditional HAVE_NAME.
AC_DEFUN([OMH_PACKAGE], [
	PKG_CHECK_MODULES([$1], [$2], [have_$1=yes], [have_$1=no])
	m4_ifval([$3], [AS_IF([test "$have_$1" = no],
		[PKG_CHECK_MODULES([$1], [$3], [have_$1=yes], [have_$1=no])])])
	AM_CONDITIONAL([HAVE_$1], [test "$have_$1" = yes])
])

# OMH_PART(name, description, checks): an optional part, with --enable-name and --disable-name.
# The checks set why_not to decline. Sets build_name (yes or no) and the conditional BUILD_NAME.
AC_DEFUN([OMH_PART], [
	AC_ARG_ENABLE([$1], [AS_HELP_STRING([--disable-$1], [leave out $2])])
	why_not=
	AS_IF([test "$AS_TR_SH([enable_$1])" = no], [why_not=--disable-$1], [$3])
	AS_IF([test -z "$why_not"],
		[AS_TR_SH([build_$1])=yes; OMH_SUMMARY([$1], [yes])],
	      [test "$AS_TR_SH([enable_$1])" = yes],
		[AC_MSG_ERROR([cannot build $1: $why_not])],
		[AS_TR_SH([build_$1])=no; OMH_SUMMARY([$1], [no ($why_not)])])
	AM_CONDITIONAL(AS_TR_CPP([BUILD_$1]), [test -z "$why_not"])
])

# OMH_MEMORY_COMPONENT(name, BUILT_IN or EXTERNAL, checks): a part that the component table lists.
AC_DEFUN([OMH_MEMORY_COMPONENT], [
	OMH_PART([$1], [the $1 memory component], [$3])
	AS_IF([test "$build_$1" = yes], [omh_components="$omh_components $2($1)"])
])

# OMH_CPU(name, pattern of host_cpu, [flags that keep code to the general registers]): a processor
# with a folder in opal_memhooks/base/arch. Sets omh_cpu, and the conditional CPU_NAME.
AC_DEFUN([OMH_CPU], [
	AS_CASE([$host_cpu], [$2], [omh_cpu=$1 omh_gpr_only="$3"])
	AM_CONDITIONAL(AS_TR_CPP([CPU_$1]), [test "$omh_cpu" = $1])
])

# OMH_ADD_ON(name, description, [required modules], [private libraries]): libopal_memhooks_NAME, in
# the folder of the calling configure.m4. Writes its .pc file there, and sets NAME_CPPFLAGS.
AC_DEFUN([OMH_ADD_ON], [_OMH_ADD_ON(m4_bpatsubst(__file__, [/configure.m4$]), $@)])
AC_DEFUN([_OMH_ADD_ON], [
	AC_SUBST(m4_toupper([$2])[_CPPFLAGS], ['-I$(top_srcdir)/$1'])
	AC_CONFIG_FILES([$1/opal_memhooks_$2.pc:components/add-on.pc.in],
		[printf '%s\n' 'Name: opal_memhooks_$2' "Description: $3" \
			'Requires: m4_normalize([opal_memhooks $4])' \
			'Libs: -L${libdir} -lopal_memhooks_$2' \
			"Libs.private: $omh_private_$2" >>"$ac_file"],
		[omh_private_$2='$5'])
])
