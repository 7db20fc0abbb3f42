EXTRA_DIST += $(BENCH_PYTHON_FILES) test/bench/lint-flags test/bench/packages.txt \
	test/bench/record test/bench/smoke.sh
BENCH_PYTHON_FILES = test/bench/bench.py test/bench/jobs.py test/bench/options.py \
	test/bench/plots.py test/bench/replay.py test/bench/report.py test/bench/rows.py test/bench/runner.py \
	test/bench/solve.py

if BUILD_BENCH
check_PROGRAMS += test/bench/worker
test_bench_worker_SOURCES = test/bench/buffers.c test/bench/contender.h \
	test/bench/hits.c test/bench/measure.c test/bench/optimum.c test/bench/optimum.h \
	test/bench/parameters.c test/bench/registrar.c \
	test/bench/releases.c test/bench/replay.c test/bench/worker.c \
	test/bench/workload.h
test_bench_worker_CPPFLAGS = $(AM_CPPFLAGS)
test_bench_worker_LDADD = libreader.la $(DL_LIBS)

# A contender links to nothing: the worker loads its library first.
BENCH_MODULES = test/bench/none.la test/bench/omh.la test/bench/ompi.la
BENCH_MODULE_FLAGS = -module -avoid-version -shared -rpath /nowhere -Wl,-z,lazy
check_LTLIBRARIES += $(BENCH_MODULES)
test_bench_none_la_SOURCES = test/bench/contender_none.c test/bench/loops.h
test_bench_none_la_LDFLAGS = $(BENCH_MODULE_FLAGS)
test_bench_omh_la_SOURCES = test/bench/contender_omh.c
test_bench_omh_la_LDFLAGS = $(BENCH_MODULE_FLAGS)
test_bench_ompi_la_SOURCES = test/bench/contender_ompi.c
test_bench_ompi_la_LDFLAGS = $(BENCH_MODULE_FLAGS)

test_bench_worker_SOURCES += $(arch_syscall)

if CPU_X86_64
BENCH_MODULES += test/bench/libfabric.la
test_bench_libfabric_la_SOURCES = test/bench/contender_libfabric.c
test_bench_libfabric_la_LDFLAGS = $(BENCH_MODULE_FLAGS)
endif

if BENCH_UCX_PEER
BENCH_MODULES += test/bench/ucx.la
test_bench_ucx_la_SOURCES = test/bench/contender_ucx.c
test_bench_ucx_la_CFLAGS = $(AM_CFLAGS) -std=gnu11 $(BENCH_UCX_PEER_FLAGS)
test_bench_ucx_la_LDFLAGS = $(BENCH_MODULE_FLAGS)
endif

if BENCH_UCX_SYSTEM
BENCH_MODULES += test/bench/ucx-system.la
test_bench_ucx_system_la_SOURCES = test/bench/contender_ucx.c
test_bench_ucx_system_la_CFLAGS = $(AM_CFLAGS) -std=gnu11 $(BENCH_UCX_SYSTEM_FLAGS)
test_bench_ucx_system_la_LDFLAGS = $(BENCH_MODULE_FLAGS)
endif

TESTS += test/bench/smoke.sh

BENCH_PARTS = $(CORE) test/bench/worker$(EXEEXT) $(BENCH_MODULES)
BENCH_TABLES = $(top_srcdir)/docs/tables
BENCH_DRIVER = $(BENCH_PYTHON) -B $(top_srcdir)/test/bench

# For the rows and contenders that ARGS can choose, see make bench ARGS=--help.
bench: $(BENCH_PARTS)
	@$(AM_TESTS_ENVIRONMENT) $(BENCH_DRIVER)/bench.py $(ARGS)

bench-replay: $(BENCH_PARTS) bench-results/traces
	@$(AM_TESTS_ENVIRONMENT) $(BENCH_DRIVER)/replay.py $(ARGS) bench-results/traces/*.0.trace

bench-jobs: all
	@$(AM_TESTS_ENVIRONMENT) PATH=$(abs_top_builddir)/.libs:$$PATH \
		LD_LIBRARY_PATH=$(abs_top_builddir)/.libs $(BENCH_DRIVER)/jobs.py $(ARGS)

bench-results/traces:
	@$(MAKE) $(AM_MAKEFLAGS) omh$(EXEEXT) libopal_memhooks_observe.la
	@$(AM_TESTS_ENVIRONMENT) $(top_srcdir)/test/bench/record $@

# Takes every figure of the manual's tables again.
bench-docs:
	@$(MAKE) $(AM_MAKEFLAGS) bench ARGS='--manual $(BENCH_TABLES)/benchmarks.md'
	@$(MAKE) $(AM_MAKEFLAGS) bench-replay ARGS='--manual $(BENCH_TABLES)/benchmarks.md'
	@$(MAKE) $(AM_MAKEFLAGS) bench-jobs ARGS='--manual $(BENCH_TABLES)/jobs.md'
else
bench bench-replay bench-jobs bench-docs:
	@echo "The benchmark is left out of this build: the end of configure's output says why." >&2
	@exit 1
endif

.PHONY: bench bench-replay bench-jobs bench-docs

EXTRA_PROGRAMS += test/bench/bench-malloc
CLEANFILES += test/bench/bench-malloc
test_bench_bench_malloc_SOURCES = test/bench/bench_malloc.c
test_bench_bench_malloc_LDADD = $(SYMBOLS) libopal_memhooks.la $(DL_LIBS)
test_bench_bench_malloc_LDFLAGS = $(KEEP_SYMBOLS)

.PHONY: bench-malloc
bench-malloc: test/bench/bench-malloc
	test/bench/bench-malloc
