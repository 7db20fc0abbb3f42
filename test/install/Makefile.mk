# What a user gets: the tarball, the installed files, and compatibility with the latest release.
install_tests = test/install/bare.sh test/install/installed.sh
EXTRA_DIST += $(install_tests) test/install/abi test/install/abi.sh test/install/CMakeLists.txt \
	test/install/packages.txt test/install/user.c test/install/abi.py \
	test/install/examples.sh test/install/manual.py test/install/manual.sh test/install/pool_user.c

if OS_LINUX
TESTS += $(install_tests)
AM_TESTS_ENVIRONMENT += export TARBALL='test/install/$(distdir).tar.gz';
CLEANFILES += test/install/$(distdir).tar.gz
endif

# In a folder of its own, so as not to disturb a make dist or distcheck.
test/install/bare.log test/install/installed.log: test-tarball
test-tarball:
	@$(MKDIR_P) test/install
	@$(MAKE) $(AM_MAKEFLAGS) dist-gzip distdir=test/install/$(distdir) >/dev/null

# Not in make check: the baseline holds for one compiler and one set of system headers.
check-abi: all
	@$(AM_TESTS_ENVIRONMENT) bash $(top_srcdir)/test/install/abi.sh

record-abi: all
	@$(AM_TESTS_ENVIRONMENT) bash $(top_srcdir)/test/install/abi.sh record

.PHONY: test-tarball check-abi record-abi
