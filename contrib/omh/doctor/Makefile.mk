omh_SOURCES += \
	contrib/omh/doctor/main.c contrib/omh/doctor/checks.h \
	contrib/omh/doctor/doctor.c contrib/omh/doctor/doctor.h \
	contrib/omh/doctor/devices.c contrib/omh/doctor/devices.h \
	contrib/omh/doctor/doctor_fabric.c \
	contrib/omh/doctor/doctor_hooks.c \
	contrib/omh/doctor/doctor_mpi.c contrib/omh/doctor/doctor_mpi.h \
	contrib/omh/doctor/messages.c contrib/omh/doctor/site_mpi.c contrib/observe/mpi/mpi_abi.c \
	contrib/omh/doctor/doctor_routes.c \
	contrib/omh/doctor/doctor_system.c
omh_LDADD += libroutes.la libdevice_routes.la
if BUILD_LOCALITY
omh_CPPFLAGS += $(DOCTOR_HWLOC_CFLAGS)
omh_LDADD += $(DOCTOR_HWLOC_LIBS)
endif
dist_man_MANS += contrib/omh/doctor/omh-doctor.1
