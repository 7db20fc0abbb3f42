EXTRA_DIST += test/softroce/run test/softroce/packages.txt

# Outside make check, since each boots a guest. Other folders add their targets.
SOFTROCE_CHECKS =
check-softroce: all
	$(MAKE) $(AM_MAKEFLAGS) $(SOFTROCE_CHECKS)
.PHONY: check-softroce
