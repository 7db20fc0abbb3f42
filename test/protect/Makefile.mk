include test/protect/verbs.mk

EXTRA_DIST += test/protect/command.sh test/protect/common.sh test/protect/module.sh \
	test/protect/mpi.sh

if BUILD_TOOL_PRELOAD
TESTS += test/protect/command.sh test/protect/module.sh
if BUILD_OMPI_BRIDGE
if HAVE_BRIDGE_OMPI
TESTS += test/protect/mpi.sh
endif
endif
endif
