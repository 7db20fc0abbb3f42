EXTRA_DIST += test/site/bench.py test/site/common.sh test/site/mock_mpi.c test/site/packages.txt \
	test/site/rank.c test/site/ranks.sh test/site/record-1.json test/site/records.sh \
	test/site/slurm.sh test/site/starts.sh test/site/summary.sh

if BUILD_TOOL_PRELOAD
TESTS += test/site/ranks.sh test/site/records.sh test/site/starts.sh test/site/summary.sh
endif

# Outside make check: the first starts Slurm's daemons, and the second measures.
check-slurm: all
	@$(AM_TESTS_ENVIRONMENT) bash $(abs_top_srcdir)/test/site/slurm.sh
bench-site: omh libopal_memhooks_protect.la
	@python3 $(srcdir)/test/site/bench.py $(abs_top_builddir)/.libs $(RECORDS)
.PHONY: check-slurm bench-site
