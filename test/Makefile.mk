# A test is a program or a .sh script. Exit status 77 is a skip, and must print its reason.
TEST_EXTENSIONS = .sh
SH_LOG_COMPILER = bash
AM_TESTS_ENVIRONMENT = export top_srcdir='$(abs_top_srcdir)' top_builddir='$(abs_top_builddir)' \
	PEERS='$(PEERS)' MPIRUN='$(MPIRUN)' CC='$(CC)' CXX='$(CXX)' MAKE='$(MAKE)';
EXTRA_DIST += test/common.sh test/deny.h
