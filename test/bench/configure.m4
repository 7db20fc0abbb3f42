AC_DEFUN([BENCH_UCX_TRY],
	[AC_COMPILE_IFELSE([AC_LANG_PROGRAM([[#include <ucs/memory/rcache.h>]], [[$1]])], [$2])])

dnl BENCH_UCX_FLAGS(variable, preprocessor flags): those flags, and what that ucs_rcache takes.
dnl Sets bench_found.
AC_DEFUN([BENCH_UCX_FLAGS], [
	bench_saved_cppflags=$CPPFLAGS
	CPPFLAGS="$2 $CPPFLAGS"
	bench_found=no
	$1="$2"
	BENCH_UCX_TRY([(void)sizeof(((ucs_rcache_params_t *)0)->max_unreleased);], [bench_found=yes])
	BENCH_UCX_TRY([ucs_rcache_get(0, 0, 0, 0, 0, 0, 0);], [$1="$$1 -DUCX_GET_TAKES_ALIGNMENT"])
	BENCH_UCX_TRY([(void)sizeof(((ucs_rcache_ops_t *)0)->merge);], [$1="$$1 -DUCX_HAS_MERGE"])
	BENCH_UCX_TRY([(void)UCS_RCACHE_FLAG_NEED_LRU_LOCK;], [$1="$$1 -DUCX_HAS_LRU_LOCK"])
	CPPFLAGS=$bench_saved_cppflags
	AC_SUBST([$1])
])

dnl The plots alone need matplotlib.
AC_ARG_VAR([BENCH_PYTHON], [the Python that runs the benchmark])
AC_CACHE_CHECK([for a Python for the benchmark], [ac_cv_path_BENCH_PYTHON], [
	AC_PATH_PROGS_FEATURE_CHECK([BENCH_PYTHON], [python3], [
		"$ac_path_BENCH_PYTHON" -c 'import sys; sys.exit(sys.hexversion < 0x3090000)' || continue
		ac_cv_path_BENCH_PYTHON=$ac_path_BENCH_PYTHON
		"$ac_path_BENCH_PYTHON" -c 'import matplotlib' 2>/dev/null && ac_path_BENCH_PYTHON_found=:
	], [ac_cv_path_BENCH_PYTHON=no])])
BENCH_PYTHON=$ac_cv_path_BENCH_PYTHON

OMH_PART([bench], [the benchmark], [
	AS_IF([test $omh_os != linux || test $omh_cpu = other],
		[why_not="it needs Linux, on a processor that the library knows"],
	      [test "$enable_shared" = no], [why_not="it compares shared libraries"],
	      [test "$BENCH_PYTHON" = no], [why_not="it needs Python 3.9 or later"])])

BENCH_UCX_FLAGS([BENCH_UCX_SYSTEM_FLAGS], [])
AM_CONDITIONAL([BENCH_UCX_SYSTEM], [test $bench_found = yes])
bench_found=no
AS_IF([test -n "$PEERS" && test -d "$PEERS/ucx/include/ucs"],
	[BENCH_UCX_FLAGS([BENCH_UCX_PEER_FLAGS], [-isystem $PEERS/ucx/include])])
AM_CONDITIONAL([BENCH_UCX_PEER], [test $bench_found = yes])
