if BUILD_TOOL_PRELOAD
lib_LTLIBRARIES += libopal_memhooks_protect.la
endif
libopal_memhooks_protect_la_SOURCES = components/bridge/preload/rank.c $(PROTECT_JOB_FILES) \
	components/bridge/preload/open_mpi.c components/bridge/job/verdict.c components/bridge/job/verdict.h
libopal_memhooks_protect_la_LIBADD = $(BRIDGE_LIBS)
libopal_memhooks_protect_la_LDFLAGS = $(BRIDGE_MODULE_FLAGS) \
	-export-symbols-regex '^(_exit|mca_rcache_base_module_create|omh_outcome_on_shortfall)$$'
