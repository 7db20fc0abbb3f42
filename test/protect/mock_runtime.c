/*
 * Built under the file name of each runtime in turn: registers one buffer ten times, as it would,
 * and prints how many keys it was given. With an argument, its main thread then ends by itself.
 */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

#include <infiniband/verbs.h>

int main(int argc, char **argv);
int main(int argc, char **argv)
{
	char *buffer = aligned_alloc(65536, 65536);
	struct ibv_pd *pd = ibv_alloc_pd(ibv_open_device(*ibv_get_device_list(NULL)));
	unsigned keys = 0;

	for (uint32_t i = 0, last = 0; i < 10; i++) {
		struct ibv_mr *mr = ibv_reg_mr(pd, buffer, 65536, IBV_ACCESS_REMOTE_READ);

		keys += mr->lkey != last;
		last = mr->lkey;
		ibv_dereg_mr(mr);
	}
	printf("%u registered\n", keys);
	if (argc > 1)
		pthread_exit(argv);
	return 0;
}
