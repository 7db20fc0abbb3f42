OMH_MEMORY_COMPONENT([interpose], [EXTERNAL], [
	AS_IF([test $omh_os != linux], [why_not="needs Linux"],
	      [test $omh_cpu = other], [why_not="has not been ported to $host_cpu"],
	      [test "$enable_shared" != yes], [why_not="needs shared libraries"],
		[AC_CHECK_FUNC([gnu_get_libc_version], [], [why_not="needs glibc"])])
])
