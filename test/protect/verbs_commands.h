/*
 * The two functions through which every provider of libibverbs asks the kernel for a region. They
 * lie beneath our doors, so verbs.c defines them again to see what was really registered.
 */
#ifndef OMH_TEST_VERBS_COMMANDS_H
#define OMH_TEST_VERBS_COMMANDS_H

#include <infiniband/verbs.h>

int ibv_cmd_reg_mr(struct ibv_pd *pd, void *addr, size_t length, uint64_t iova, int access,
		   struct ibv_mr *mr, void *command, size_t command_size, void *response,
		   size_t response_size);
int ibv_cmd_dereg_mr(struct ibv_mr *mr);

#endif
