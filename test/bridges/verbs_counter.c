/* Counts what libfabric's verbs provider really registers. */
#include <dlfcn.h>
#include <stdint.h>

#include "runtime.h"

void *ibv_reg_mr(void *domain, void *addr, size_t length, int access);
void *ibv_reg_mr_iova2(void *domain, void *addr, size_t length, uint64_t iova, unsigned access);

void *ibv_reg_mr_iova2(void *domain, void *addr, size_t length, uint64_t iova, unsigned access)
{
	__typeof__(ibv_reg_mr_iova2) *next = dlsym(RTLD_NEXT, "ibv_reg_mr_iova2");

	registrations++;
	return next(domain, addr, length, iova, access);
}

void *ibv_reg_mr(void *domain, void *addr, size_t length, int access)
{
	return ibv_reg_mr_iova2(domain, addr, length, (uintptr_t)addr, (unsigned)access);
}
