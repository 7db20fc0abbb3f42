/* Built under the file name of each runtime in turn: registers one buffer ten times, as it would.
 */
#include <stdio.h>

#include "mock_verbs.h"

int main(void);
int main(void)
{
	static _Alignas(65536) char buffer[65536];
	static struct ibv_context context;
	static struct ibv_pd pd = { .context = &context };

	for (int i = 0; i < 10; i++)
		ibv_dereg_mr(ibv_reg_mr(&pd, buffer, sizeof(buffer), IBV_ACCESS_REMOTE_READ));
	printf("%u registered\n", mock->registered);
	return 0;
}
