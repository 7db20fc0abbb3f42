# omh-functionality, which is installed to accept a cluster, and its own test.
EXTRA_DIST += test/functionality/lint-flags test/functionality/mpirun.sh
TESTS += test/functionality/mpirun.sh

if BUILD_FUNCTIONALITY
bin_PROGRAMS += omh-functionality
dist_man_MANS += test/functionality/omh-functionality.1

omh_functionality_SOURCES = test/functionality/functionality.c
omh_functionality_CPPFLAGS = $(AM_CPPFLAGS) $(MPI_CFLAGS)
omh_functionality_LDADD = $(CORE) $(MPI_LIBS)
if BUILD_URING
omh_functionality_CPPFLAGS += -DWITH_URING $(URING_CPPFLAGS)
omh_functionality_LDADD += libopal_memhooks_uring.la
endif
endif
