if BUILD_PATCHER
libopal_memhooks_la_SOURCES += \
	components/memory/patcher/code.h \
	components/memory/patcher/object.c components/memory/patcher/object.h \
	components/memory/patcher/patcher.c \
	components/memory/patcher/rewrite.c components/memory/patcher/rewrite.h \
	components/memory/patcher/sanitizer.c components/memory/patcher/sanitizer.h \
	components/memory/patcher/survey.c components/memory/patcher/survey.h
liblean_la_SOURCES += components/memory/patcher/hook.c components/memory/patcher/hook.h
if CPU_X86_64
libopal_memhooks_la_SOURCES += \
	components/memory/patcher/code_x86_64.c \
	components/memory/patcher/decode_x86_64.c components/memory/patcher/decode_x86_64.h \
	components/memory/patcher/entry_x86_64.S
else
libopal_memhooks_la_SOURCES += \
	components/memory/patcher/code_aarch64.c \
	components/memory/patcher/entry_aarch64.S
endif
endif
