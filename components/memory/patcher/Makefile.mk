if BUILD_PATCHER
libopal_memhooks_la_SOURCES += \
	components/memory/patcher/code.h \
	components/memory/patcher/entries.c components/memory/patcher/entries.h \
	components/memory/patcher/patcher.c \
	components/memory/patcher/patches.c components/memory/patcher/patches.h \
	components/memory/patcher/rewrite.c components/memory/patcher/rewrite.h \
	components/memory/patcher/sanitizer.c components/memory/patcher/sanitizer.h \
	components/memory/patcher/survey.c components/memory/patcher/survey.h
libgpr_only_la_SOURCES += components/memory/patcher/hook.c components/memory/patcher/hook.h
libopal_memhooks_la_SOURCES += $(arch_patcher)
endif
