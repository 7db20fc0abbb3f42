# Every source that is for ppc64le alone. It has no patcher.
if CPU_PPC64LE
arch_syscall = opal_memhooks/base/arch/ppc64le/syscall.S
arch_interpose = components/memory/interpose/arch/ppc64le/jumps.S
endif
