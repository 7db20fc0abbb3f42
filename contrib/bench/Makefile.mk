EXTRA_DIST += $(BENCH_PYTHON_FILES) contrib/bench/lint-flags contrib/bench/packages.txt \
	contrib/bench/record contrib/bench/smoke.sh
BENCH_PYTHON_FILES = contrib/bench/bench.py contrib/bench/options.py contrib/bench/plots.py \
	contrib/bench/replay.py contrib/bench/report.py contrib/bench/rows.py contrib/bench/runner.py

if BUILD_BENCH
check_PROGRAMS += contrib/bench/worker
contrib_bench_worker_SOURCES = contrib/bench/buffers.c contrib/bench/contender.h \
	contrib/bench/hits.c contrib/bench/measure.c contrib/bench/registrar.c \
	contrib/bench/releases.c contrib/bench/replay.c contrib/bench/worker.c \
	contrib/bench/worker.h
contrib_bench_worker_CPPFLAGS = $(AM_CPPFLAGS)
contrib_bench_worker_LDADD = libreader.la $(DL_LIBS)

# A contender links to nothing: the worker loads its library first.
BENCH_MODULES = contrib/bench/none.la contrib/bench/omh.la contrib/bench/ompi.la
BENCH_MODULE_FLAGS = -module -avoid-version -shared -rpath /nowhere -Wl,-z,lazy
check_LTLIBRARIES += $(BENCH_MODULES)
contrib_bench_none_la_SOURCES = contrib/bench/contender_none.c contrib/bench/loops.h
contrib_bench_none_la_LDFLAGS = $(BENCH_MODULE_FLAGS)
contrib_bench_omh_la_SOURCES = contrib/bench/contender_omh.c
contrib_bench_omh_la_LDFLAGS = $(BENCH_MODULE_FLAGS)
contrib_bench_ompi_la_SOURCES = contrib/bench/contender_ompi.c
contrib_bench_ompi_la_LDFLAGS = $(BENCH_MODULE_FLAGS)

if CPU_X86_64
contrib_bench_worker_SOURCES += opal_memhooks/syscall_x86_64.S
BENCH_MODULES += contrib/bench/libfabric.la
contrib_bench_libfabric_la_SOURCES = contrib/bench/contender_libfabric.c
contrib_bench_libfabric_la_LDFLAGS = $(BENCH_MODULE_FLAGS)
else
contrib_bench_worker_SOURCES += opal_memhooks/syscall_aarch64.S
endif

if BENCH_UCX_PEER
BENCH_MODULES += contrib/bench/ucx.la
contrib_bench_ucx_la_SOURCES = contrib/bench/contender_ucx.c
contrib_bench_ucx_la_CFLAGS = $(AM_CFLAGS) -std=gnu11 $(BENCH_UCX_PEER_FLAGS)
contrib_bench_ucx_la_LDFLAGS = $(BENCH_MODULE_FLAGS)
endif

if BENCH_UCX_SYSTEM
BENCH_MODULES += contrib/bench/ucx-system.la
contrib_bench_ucx_system_la_SOURCES = contrib/bench/contender_ucx.c
contrib_bench_ucx_system_la_CFLAGS = $(AM_CFLAGS) -std=gnu11 $(BENCH_UCX_SYSTEM_FLAGS)
contrib_bench_ucx_system_la_LDFLAGS = $(BENCH_MODULE_FLAGS)
endif

TESTS += contrib/bench/smoke.sh

BENCH_PARTS = $(CORE) contrib/bench/worker$(EXEEXT) $(BENCH_MODULES)
BENCH_DRIVER = $(BENCH_PYTHON) -B $(top_srcdir)/contrib/bench

# For the rows and contenders that ARGS can choose, see make bench ARGS=--help.
bench: $(BENCH_PARTS)
	@$(AM_TESTS_ENVIRONMENT) $(BENCH_DRIVER)/bench.py $(ARGS)

bench-replay: $(BENCH_PARTS) bench-results/traces
	@$(AM_TESTS_ENVIRONMENT) $(BENCH_DRIVER)/replay.py $(ARGS) bench-results/traces/*.0.trace

bench-results/traces:
	@$(MAKE) $(AM_MAKEFLAGS) omh$(EXEEXT) libopal_memhooks_run.la
	@$(AM_TESTS_ENVIRONMENT) $(top_srcdir)/contrib/bench/record $@

# Takes every figure of the manual's page again.
bench-docs:
	@$(MAKE) $(AM_MAKEFLAGS) bench ARGS='--manual $(top_srcdir)/docs/performance.md'
	@$(MAKE) $(AM_MAKEFLAGS) bench-replay ARGS='--manual $(top_srcdir)/docs/performance.md'
else
bench bench-replay bench-docs:
	@echo "The benchmark is left out of this build: the end of configure's output says why." >&2
	@exit 1
endif

.PHONY: bench bench-replay bench-docs
