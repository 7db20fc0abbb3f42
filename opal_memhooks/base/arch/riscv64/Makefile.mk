# Every source that is for riscv64 alone. It has no patcher.
if CPU_RISCV64
arch_syscall = opal_memhooks/base/arch/riscv64/syscall.S
endif
