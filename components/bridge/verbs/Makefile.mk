if BUILD_VERBS_BRIDGE
libopal_memhooks_bridge_la_SOURCES += \
	components/bridge/verbs/domain.c components/bridge/verbs/domain.h \
	components/bridge/verbs/next.c components/bridge/verbs/next.h \
	components/bridge/verbs/proxy.c components/bridge/verbs/proxy.h \
	components/bridge/verbs/verbs.c components/bridge/verbs/verbs.h
endif
dist_man_MANS += components/bridge/verbs/opal_memhooks_verbs_cache.7
