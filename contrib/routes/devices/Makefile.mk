# The GPU routes, which the doctor and the tests share.
if OS_LINUX
noinst_LTLIBRARIES += libdevice_routes.la
libdevice_routes_la_SOURCES = %D%/device_routes.h %D%/device_trial.c \
	%D%/cuda_routes.c %D%/rocm_routes.c %D%/ze_routes.c
libdevice_routes_la_LIBADD = libgpu.la
endif
