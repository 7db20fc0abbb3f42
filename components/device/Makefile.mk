# GPUs. The core has only the part that recognises their memory; the rest is one add-on.
runtime_sources = \
	%D%/common/runtimes.c %D%/common/runtimes.h \
	%D%/cuda/cuda_runtime.c %D%/cuda/cuda_api.h \
	%D%/rocm/rocm_runtime.c %D%/rocm/rocm_api.h \
	%D%/ze/ze_runtime.c %D%/ze/ze_api.h

if OS_LINUX
core_sources += $(runtime_sources)

# omh links this too, for more than the add-on exports.
noinst_LTLIBRARIES += libgpu.la
libgpu_la_SOURCES = $(runtime_sources) %D%/common/gpu.c %D%/common/gpu.h %D%/common/self_test.c \
	%D%/cuda/cuda_device.c %D%/rocm/rocm_device.c %D%/ze/ze_device.c %D%/opal_memhooks_device.h
libgpu_la_CFLAGS = $(AM_CFLAGS)
libgpu_la_LIBADD = $(CORE) $(DL_LIBS)
else
core_sources += %D%/common/no_runtimes.c
endif

if BUILD_DEVICE
lib_LTLIBRARIES += libopal_memhooks_device.la
include_HEADERS += %D%/opal_memhooks_device.h
pkgconfig_DATA += %D%/opal_memhooks_device.pc
dist_man_MANS += %D%/omh_device_of.3 %D%/opal_memhooks_device.7
libopal_memhooks_device_la_SOURCES =
libopal_memhooks_device_la_LIBADD = libgpu.la
# ROCm keeps pointers to its callback, so it is never unloaded.
libopal_memhooks_device_la_LDFLAGS = -Wl,-z,nodelete \
	-export-symbols-regex '^omh_(device_of|(cuda|rocm|ze)_open)$$'
endif
