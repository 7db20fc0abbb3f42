omh_SOURCES += contrib/omh/protect/protect.c \
	contrib/omh/protect/environment.c contrib/omh/protect/environment.h

if BUILD_TOOL
omh_LDADD += libjob.la
dist_man_MANS += contrib/omh/protect/omh-protect.1
endif

# An unmodified MPI program on our cache, in stock Open MPI.
EXTRA_DIST += contrib/omh/protect/demo
if BUILD_OMPI_BRIDGE
if HAVE_BRIDGE_OMPI
noinst_PROGRAMS += contrib/omh/protect/example
endif
endif
contrib_omh_protect_example_CPPFLAGS = $(AM_CPPFLAGS) $(MPI_CFLAGS)
contrib_omh_protect_example_LDADD = $(MPI_LIBS)
.PHONY: run-protect
run-protect: all
	@test -x omh && test -x contrib/omh/protect/example || { \
		echo "omh protect is left out of this build: install Open MPI and jansson." >&2; exit 1; }
	@MPIRUN='$(MPIRUN)' $(srcdir)/contrib/omh/protect/demo ./omh contrib/omh/protect/example
