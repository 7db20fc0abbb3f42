if BUILD_PATCHER
libopal_memhooks_la_SOURCES += \
	components/memory/patcher/code.h \
	components/memory/common/object.c components/memory/common/object.h \
	components/memory/patcher/patcher.c \
	components/memory/patcher/rewrite.c components/memory/patcher/rewrite.h \
	components/memory/patcher/sanitizer.c components/memory/patcher/sanitizer.h \
	components/memory/patcher/survey.c components/memory/patcher/survey.h
libgpr_only_la_SOURCES += components/memory/patcher/hook.c components/memory/patcher/hook.h
if CPU_X86_64
libopal_memhooks_la_SOURCES += \
	components/memory/patcher/arch/x86_64/code.c \
	components/memory/patcher/arch/x86_64/decode.c components/memory/patcher/arch/x86_64/decode.h \
	components/memory/patcher/arch/x86_64/entry.S
else
libopal_memhooks_la_SOURCES += \
	components/memory/patcher/arch/aarch64/code.c \
	components/memory/patcher/arch/aarch64/entry.S
endif
endif
