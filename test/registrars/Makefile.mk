# The bundled registrars and omh-transfer. What needs real verbs is in make check-softroce.
EXTRA_DIST += test/registrars/bundled.h test/registrars/job.sh test/registrars/limit.h test/registrars/suite.h \
	test/registrars/softroce.sh test/registrars/transfer.sh test/registrars/transfer-denied.sh \
	test/registrars/transfer-failures.sh test/registrars/transfer-ofi.sh \
	test/registrars/verbs.sh test/registrars/soak-limited.sh

if HAVE_CHECK
check_PROGRAMS += test/registrars/transfer_parts
TESTS += test/registrars/transfer_parts
test_registrars_transfer_parts_SOURCES = test/registrars/transfer_parts.c contrib/transfer/options.c \
	opal_memhooks/base/text.c
test_registrars_transfer_parts_CPPFLAGS = $(AM_CPPFLAGS) $(CHECK_CFLAGS)
test_registrars_transfer_parts_LDADD = $(CORE) $(CHECK_LIBS)

if BUILD_URING
uring_test = test/registrars/uring
check_PROGRAMS += test/registrars/uring
TESTS += test/registrars/uring
test_registrars_uring_CPPFLAGS = $(AM_CPPFLAGS) $(URING_CPPFLAGS) $(URING_CFLAGS) $(CHECK_CFLAGS)
test_registrars_uring_LDADD = libopal_memhooks_uring.la $(CORE) $(URING_LIBS) $(CHECK_LIBS)
endif

if BUILD_OFI
check_PROGRAMS += test/registrars/ofi
TESTS += test/registrars/ofi
test_registrars_ofi_CPPFLAGS = $(AM_CPPFLAGS) $(OFI_CPPFLAGS) $(OFI_CFLAGS) $(CHECK_CFLAGS)
test_registrars_ofi_LDADD = libopal_memhooks_ofi.la $(CORE) $(OFI_LIBS) $(CHECK_LIBS)
endif

if BUILD_VERBS
check_PROGRAMS += test/registrars/verbs_model
TESTS += test/registrars/verbs_model
test_registrars_verbs_model_CPPFLAGS = $(AM_CPPFLAGS) $(VERBS_CPPFLAGS) $(VERBS_CFLAGS) $(CHECK_CFLAGS)
test_registrars_verbs_model_LDADD = libopal_memhooks_verbs.la $(CORE) $(CHECK_LIBS)

check_PROGRAMS += test/registrars/verbs
test_registrars_verbs_CPPFLAGS = $(AM_CPPFLAGS) $(VERBS_CPPFLAGS) $(VERBS_CFLAGS) $(CHECK_CFLAGS)
test_registrars_verbs_LDADD = libopal_memhooks_verbs.la $(CORE) $(VERBS_LIBS) $(CHECK_LIBS)

SOFTROCE_CHECKS += check-softroce-verbs
check-softroce-verbs: test/registrars/verbs
	$(AM_TESTS_ENVIRONMENT) bash $(top_srcdir)/test/registrars/verbs.sh

if BUILD_TRANSFER
SOFTROCE_CHECKS += check-softroce-transfer
check-softroce-transfer: omh-transfer omh-functionality $(uring_test)
	$(AM_TESTS_ENVIRONMENT) bash $(top_srcdir)/test/registrars/softroce.sh
endif
endif
endif

if BUILD_TRANSFER
TESTS += test/registrars/transfer-failures.sh
if BUILD_URING
TESTS += test/registrars/transfer.sh test/registrars/transfer-denied.sh
endif
if BUILD_OFI
TESTS += test/registrars/transfer-ofi.sh
endif
endif

soak-limited: test/routes/routes$(EXEEXT) test/routes/soak$(EXEEXT) $(routesexec_LTLIBRARIES)
	@$(AM_TESTS_ENVIRONMENT) bash $(top_srcdir)/test/registrars/soak-limited.sh $(LIMITED_SECONDS)
LIMITED_SECONDS = 15
.PHONY: check-softroce-verbs check-softroce-transfer soak-limited
