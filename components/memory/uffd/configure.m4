OMH_MEMORY_COMPONENT([uffd], [BUILT_IN], [
	AS_IF([test $omh_os != linux], [why_not="userfaultfd is Linux's"],
	      [AC_CHECK_DECL([UFFD_FEATURE_EVENT_UNMAP], [],
		[why_not="the kernel headers are older than Linux 4.11"],
		[#include <linux/userfaultfd.h>])])])
