# Every source that is for x86-64 alone.
if CPU_X86_64
arch_syscall = opal_memhooks/base/arch/x86_64/syscall.S
arch_patcher = \
	components/memory/patcher/arch/x86_64/code.c \
	components/memory/patcher/arch/x86_64/decode.c components/memory/patcher/arch/x86_64/decode.h \
	components/memory/patcher/arch/x86_64/entry.S
arch_patcher_test = test/patcher/arch/x86_64/registers.S
endif
