# omh-transfer, the example transport, with a transport for each registrar that is built.
EXTRA_DIST += contrib/transfer/packages.txt contrib/transfer/lint-flags \
	contrib/transfer/omh-transfer.1
.PHONY: run

if BUILD_TRANSFER
bin_PROGRAMS += omh-transfer
dist_man_MANS += contrib/transfer/omh-transfer.1

omh_transfer_SOURCES = \
	components/registrar/refusal.h \
	contrib/transfer/buffers.c contrib/transfer/buffers.h \
	contrib/transfer/job.c contrib/transfer/job.h \
	contrib/transfer/main.c \
	contrib/transfer/mode.c contrib/transfer/mode.h \
	contrib/transfer/options.c contrib/transfer/options.h \
	contrib/transfer/pattern.h \
	contrib/transfer/rendezvous.c \
	contrib/transfer/report.c contrib/transfer/report.h \
	contrib/transfer/socket.c \
	contrib/transfer/traffic.c contrib/transfer/traffic.h \
	contrib/transfer/transport.h \
	opal_memhooks/base/text.c
omh_transfer_CPPFLAGS = $(AM_CPPFLAGS) $(NULL_CPPFLAGS) $(MPI_CFLAGS)
omh_transfer_LDADD = libopal_memhooks_null.la

if BUILD_URING
omh_transfer_CPPFLAGS += -DTRANSFER_URING $(URING_CPPFLAGS)
omh_transfer_LDADD += libopal_memhooks_uring.la
endif
if BUILD_OFI
omh_transfer_SOURCES += contrib/transfer/ofi.c
omh_transfer_CPPFLAGS += -DTRANSFER_OFI $(OFI_CPPFLAGS) $(OFI_CFLAGS)
omh_transfer_LDADD += libopal_memhooks_ofi.la $(OFI_LIBS)
endif
if BUILD_VERBS
omh_transfer_SOURCES += contrib/transfer/verbs.c
omh_transfer_CPPFLAGS += -DTRANSFER_VERBS $(VERBS_CPPFLAGS) $(VERBS_CFLAGS)
omh_transfer_LDADD += libopal_memhooks_verbs.la $(VERBS_LIBS)
endif
omh_transfer_LDADD += $(CORE) $(MPI_LIBS)

# omh-transfer, on this host alone. make run ARGS=--reuse passes options.
run: omh-transfer$(EXEEXT)
	@MPIRUN='$(MPIRUN)'; OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1 \
		OMPI_MCA_plm_rsh_agent=false OMPI_MCA_rmaps_base_oversubscribe=1 \
		PRTE_MCA_rmaps_default_mapping_policy=:oversubscribe \
		OMPI_MCA_oob_tcp_if_include=lo OMPI_MCA_pml=ob1 OMPI_MCA_btl=self,vader \
		$${MPIRUN:-mpirun} -np 2 ./omh-transfer$(EXEEXT) $(ARGS)
else
run:
	@echo "omh-transfer is left out of this build: install Open MPI and configure again." >&2
	@exit 1
endif
