# Every source that is for aarch64 alone.
if CPU_AARCH64
arch_syscall = opal_memhooks/base/arch/aarch64/syscall.S opal_memhooks/base/arch/aarch64/protection.h
arch_patcher = \
	components/memory/patcher/arch/aarch64/code.c \
	components/memory/patcher/arch/aarch64/entry.S
arch_patcher_test = test/patcher/arch/aarch64/registers.S
endif
