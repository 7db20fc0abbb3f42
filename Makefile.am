ACLOCAL_AMFLAGS = -I m4

AM_CPPFLAGS = -D_GNU_SOURCE -I$(top_srcdir) -I$(top_srcdir)/opal_memhooks
AM_CFLAGS = -std=c11 -pthread -Wall -Wextra
CORE = libopal_memhooks.la

# Each folder adds to these.
lib_LTLIBRARIES =
noinst_LTLIBRARIES =
check_LTLIBRARIES =
EXTRA_LTLIBRARIES =
bin_PROGRAMS =
noinst_PROGRAMS =
check_PROGRAMS =
EXTRA_PROGRAMS =
include_HEADERS =
pkgconfig_DATA =
dist_man_MANS =
TESTS =
BUILT_SOURCES =
CLEANFILES =
EXTRA_DIST = autogen.sh LICENSE README.md CONTRIBUTING.md

include opal_memhooks/base/arch/aarch64/Makefile.mk
include opal_memhooks/base/arch/ppc64le/Makefile.mk
include opal_memhooks/base/arch/riscv64/Makefile.mk
include opal_memhooks/base/arch/x86_64/Makefile.mk
include opal_memhooks/Makefile.mk
include components/memory/Makefile.mk
include components/memory/common/Makefile.mk
include components/memory/patcher/Makefile.mk
include components/memory/interpose/Makefile.mk
include components/memory/ptmalloc/Makefile.mk
include components/memory/uffd/Makefile.mk
include components/memory/darwin/Makefile.mk
include components/device/Makefile.mk
include components/registrar/null/Makefile.mk
include components/registrar/uring/Makefile.mk
include components/registrar/ofi/Makefile.mk
include components/registrar/verbs/Makefile.mk
include components/api/classic/Makefile.mk
include components/api/guard/Makefile.mk
include components/bridge/job/Makefile.mk
include components/bridge/ompi/Makefile.mk
include components/bridge/libfabric/Makefile.mk
include components/bridge/ucx/Makefile.mk
include components/bridge/verbs/Makefile.mk
include components/bridge/keep/Makefile.mk
include components/bridge/preload/Makefile.mk
include contrib/Makefile.mk
include contrib/examples/Makefile.mk
include contrib/transfer/Makefile.mk
include contrib/site/Makefile.mk
include contrib/omh/Makefile.mk
include contrib/omh/protect/Makefile.mk
include contrib/omh/summary/Makefile.mk
include contrib/omh/info/Makefile.mk
include contrib/omh/doctor/Makefile.mk
include contrib/routes/Makefile.mk
include contrib/routes/devices/Makefile.mk
include contrib/omh/report/Makefile.mk
include contrib/observe/Makefile.mk
include contrib/trace/Makefile.mk
include contrib/omh/check/Makefile.mk
include test/Makefile.mk
include test/guest/Makefile.mk
include test/softroce/Makefile.mk
include test/bench/Makefile.mk
include test/unit/Makefile.mk
include test/components/Makefile.mk
include test/routes/Makefile.mk
include test/stress/Makefile.mk
include test/patcher/Makefile.mk
include test/platforms/Makefile.mk
include test/matrix/Makefile.mk
include test/darwin/Makefile.mk
include test/compat/Makefile.mk
include test/guard/Makefile.mk
include test/registrars/Makefile.mk
include test/device/Makefile.mk
include test/bridges/Makefile.mk
include test/protect/Makefile.mk
include test/differential/Makefile.mk
include test/site/Makefile.mk
include test/jobs/Makefile.mk
include test/tool/Makefile.mk
include test/check/Makefile.mk
include test/functionality/Makefile.mk
include test/install/Makefile.mk
include docs/Makefile.mk
