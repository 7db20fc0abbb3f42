# The device tests. The model drivers have the real libraries' names, so they get folders apart.
EXTRA_DIST += %D%/common.sh %D%/cuda_driver.sh %D%/routes.sh %D%/table.sh %D%/tool.sh \
	%D%/ze_loader.sh %D%/lint-flags %D%/.clang-tidy %D%/headers/compare.h %D%/headers/compare.sh \
	%D%/headers/cuda.cc %D%/headers/rocm.cc %D%/headers/ze.cc %D%/headers/libfabric.cc \
	$(header_tests) %D%/packages.txt
header_tests = %D%/headers/cuda.sh %D%/headers/rocm.sh %D%/headers/ze.sh %D%/headers/libfabric.sh

if OS_LINUX
TESTS += $(header_tests)
endif

if BUILD_DEVICE
if BUILD_URING
if DEVICE_MODELS
MODEL_CFLAGS = $(AM_CFLAGS) -Wno-unused-parameter
MODEL_LDFLAGS = -rpath /nowhere -shared -version-info 1 -Wl,-Bsymbolic-functions
device_models = %D%/libvram.la %D%/models/libcuda.la %D%/models/libhsa-runtime64.la \
	%D%/old/libhsa-runtime64.la %D%/models/libze_loader.la %D%/models/libze_model.la \
	%D%/models/libze_intel_npu.la
check_LTLIBRARIES += $(device_models) %D%/libadapter.la
%C%_libvram_la_SOURCES = %D%/vram.c %D%/vram.h
%C%_libvram_la_LDFLAGS = $(MODEL_LDFLAGS)
%C%_models_libcuda_la_SOURCES = %D%/model_cuda.c
%C%_models_libcuda_la_CFLAGS = $(MODEL_CFLAGS)
%C%_models_libcuda_la_LDFLAGS = $(MODEL_LDFLAGS)
%C%_models_libcuda_la_LIBADD = %D%/libvram.la
%C%_models_libhsa_runtime64_la_SOURCES = %D%/model_rocm.c
%C%_models_libhsa_runtime64_la_CFLAGS = $(MODEL_CFLAGS)
%C%_models_libhsa_runtime64_la_LDFLAGS = $(MODEL_LDFLAGS)
%C%_models_libhsa_runtime64_la_LIBADD = %D%/libvram.la
%C%_old_libhsa_runtime64_la_SOURCES = %D%/model_rocm.c
%C%_old_libhsa_runtime64_la_CFLAGS = $(MODEL_CFLAGS) -DOLD
%C%_old_libhsa_runtime64_la_LDFLAGS = $(MODEL_LDFLAGS)
%C%_old_libhsa_runtime64_la_LIBADD = %D%/libvram.la
%C%_models_libze_loader_la_SOURCES = %D%/model_ze.c
%C%_models_libze_loader_la_CFLAGS = $(MODEL_CFLAGS)
%C%_models_libze_loader_la_LDFLAGS = $(MODEL_LDFLAGS)
%C%_models_libze_loader_la_LIBADD = %D%/libvram.la
%C%_models_libze_model_la_SOURCES = %D%/model_ze.c
%C%_models_libze_model_la_CFLAGS = $(MODEL_CFLAGS)
%C%_models_libze_model_la_LDFLAGS = $(MODEL_LDFLAGS)
%C%_models_libze_model_la_LIBADD = %D%/libvram.la
%C%_models_libze_intel_npu_la_SOURCES = %D%/model_ze.c
%C%_models_libze_intel_npu_la_CFLAGS = $(MODEL_CFLAGS) -DNPU
%C%_models_libze_intel_npu_la_LDFLAGS = $(MODEL_LDFLAGS)
%C%_models_libze_intel_npu_la_LIBADD = %D%/libvram.la

%C%_libadapter_la_SOURCES = %D%/adapter.c %D%/adapter.h
%C%_libadapter_la_CFLAGS = $(MODEL_CFLAGS) $(URING_CPPFLAGS) -DMODELS='"$(abs_top_builddir)/%D%"'
%C%_libadapter_la_LIBADD = %D%/libvram.la libopal_memhooks_uring.la libdevice_routes.la

TESTS += %D%/routes.sh %D%/ze_loader.sh %D%/cuda_driver.sh
check_PROGRAMS += %D%/column %D%/unopened %D%/ze_program %D%/bench
%C%_column_SOURCES = %D%/column.c %D%/column.h %D%/column_ours.c
%C%_column_CFLAGS = $(MODEL_CFLAGS)
%C%_column_LDADD = %D%/libadapter.la
%C%_unopened_CPPFLAGS = $(AM_CPPFLAGS) $(DEVICE_CPPFLAGS) $(NULL_CPPFLAGS)
%C%_unopened_LDADD = libopal_memhooks_device.la libopal_memhooks_null.la $(CORE) $(DL_LIBS)
%C%_ze_program_CPPFLAGS = $(AM_CPPFLAGS) $(DEVICE_CPPFLAGS)
%C%_ze_program_LDADD = libopal_memhooks_device.la %D%/libvram.la $(CORE) $(DL_LIBS)
%C%_bench_CPPFLAGS = $(AM_CPPFLAGS) $(NULL_CPPFLAGS)
%C%_bench_LDADD = libgpu.la libopal_memhooks_null.la

if BUILD_TOOL
TESTS += %D%/tool.sh
endif

if HAVE_CHECK
TESTS += %D%/host %D%/add_on
check_PROGRAMS += %D%/host %D%/add_on
%C%_host_SOURCES = %D%/host.c %D%/suite.h $(arch_syscall)
%C%_host_CPPFLAGS = $(AM_CPPFLAGS) $(DEVICE_CPPFLAGS) $(NULL_CPPFLAGS) $(CHECK_CFLAGS)
%C%_host_LDADD = %D%/libadapter.la libopal_memhooks_null.la $(CHECK_LIBS)
%C%_add_on_CPPFLAGS = $(AM_CPPFLAGS) $(DEVICE_CPPFLAGS) $(CHECK_CFLAGS)
%C%_add_on_CFLAGS = $(MODEL_CFLAGS)
%C%_add_on_LDADD = %D%/libadapter.la $(CHECK_LIBS)
endif

if BENCH_UCX_PEER
device_ucx = %D%/column_ucx$(EXEEXT)
EXTRA_PROGRAMS += %D%/column_ucx
CLEANFILES += $(device_ucx)
%C%_column_ucx_SOURCES = %D%/column.c %D%/column_ucx.c
%C%_column_ucx_CFLAGS = $(MODEL_CFLAGS) -std=gnu11 $(BENCH_UCX_PEER_FLAGS)
%C%_column_ucx_LDADD = %D%/libadapter.la -L$(PEERS)/ucx/lib -lucs -lucm
%C%_column_ucx_LDFLAGS = -R$(PEERS)/ucx/lib
endif

device-table: $(device_models) %D%/column$(EXEEXT) $(device_ucx)
	@$(AM_TESTS_ENVIRONMENT) bash $(top_srcdir)/%D%/table.sh >device-routes.md
	mv device-routes.md $(top_srcdir)/docs/tables/
bench-device: $(device_models) %D%/bench$(EXEEXT)
	@LD_LIBRARY_PATH=$(abs_top_builddir)/%D%/models/.libs %D%/bench
endif
endif
endif

.PHONY: device-table bench-device
