/* doors PLUG_IN_1 PLUG_IN_2: looks for runtimes that it has not loaded, then calls into two copies.
 */
#include <dlfcn.h>

#include "runtime.h"

__attribute__((weak)) void fi_fabric(void);

int main(int argc, char **argv)
{
	static const char *const names[] = { "fi_fabric", "fi_open", "ibv_reg_mr",
					     "ucs_rcache_create", "mca_rcache_base_module_create" };
	long (*ask[2])(void);

	CHECK(argc == 3 && !fi_fabric);
	for (size_t i = 0; i < sizeof(names) / sizeof(*names); i++)
		CHECK(!dlsym(RTLD_DEFAULT, names[i]));
	for (int i = 0; i < 2; i++) {
		void *plug_in = dlopen(argv[1 + i], RTLD_NOW | RTLD_LOCAL);

		CHECK(plug_in && (ask[i] = (long (*)(void))dlsym(plug_in, "ask")));
	}
	for (int i = 0; i < 4; i++)
		CHECK(ask[i % 2]() == 10 * (1 + i % 2) && !dlerror());
	return 0;
}
