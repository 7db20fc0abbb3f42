if BUILD_PATCHER
dist_man_MANS += components/memory/patcher/opal_memhooks_patcher.7
libopal_memhooks_la_SOURCES += \
	components/memory/patcher/code.h components/memory/patcher/patcher.c \
	components/memory/patcher/cover.c components/memory/patcher/cover.h \
	components/memory/patcher/deadline.c components/memory/patcher/deadline.h \
	components/memory/patcher/entries.c components/memory/patcher/entries.h \
	components/memory/patcher/loading.c components/memory/patcher/loading.h \
	components/memory/patcher/meddling.c components/memory/patcher/meddling.h \
	components/memory/patcher/names.c components/memory/patcher/names.h \
	components/memory/patcher/object.c components/memory/patcher/object.h \
	components/memory/patcher/patches.c components/memory/patcher/patches.h \
	components/memory/patcher/rewrite.c components/memory/patcher/rewrite.h \
	components/memory/patcher/sanitizer.c components/memory/patcher/sanitizer.h \
	components/memory/patcher/scan.c components/memory/patcher/scan.h \
	components/memory/patcher/state.c components/memory/patcher/state.h \
	components/memory/patcher/survey.c components/memory/patcher/survey.h \
	components/memory/patcher/unseen.c components/memory/patcher/unseen.h
libgpr_only_la_SOURCES += \
	components/memory/patcher/dispatch.c components/memory/patcher/dispatch.h \
	components/memory/patcher/hook.c components/memory/patcher/hook.h
libopal_memhooks_la_SOURCES += $(arch_patcher)
if CPU_X86_64
libopal_memhooks_la_SOURCES += components/memory/patcher/arch/x86_64/flow.c
endif
endif
