/* Who holds a real libfabric's one import. Its software providers never start the monitor. */
#include <errno.h>
#include <string.h>

#include <rdma/fabric.h>
#include <rdma/fi_ext.h>

#include "opal_memhooks_libfabric.h"
#include "runtime.h"

static struct fi_ops_mem_monitor ops = { .size = sizeof(ops) };
static struct fid_mem_monitor rival = { .fid.fclass = FI_CLASS_MEM_MONITOR, .export_ops = &ops };

static int import_rival(void)
{
	return fi_import(FI_VERSION(1, 14), "mr_cache", NULL, 0, 0, &rival.fid, NULL);
}

static void use_fabric(void)
{
	struct fid_fabric *fabric;
	struct fi_info *info;

	CHECK(fi_getinfo(FI_VERSION(1, 14), NULL, NULL, 0, NULL, &info) == 0);
	CHECK(fi_fabric(info->fabric_attr, &fabric, NULL) == 0);
	CHECK(fi_close(&fabric->fid) == 0);
	fi_freeinfo(info);
}

int main(int argc, char **argv)
{
	CHECK(argc == 2 && getenv("FI_PROVIDER"));
	if (strcmp(argv[1], "call") == 0) {
		CHECK(omh_libfabric_attach() == 0);
		CHECK(import_rival() == -FI_EBUSY);
		use_fabric();
		CHECK(omh_libfabric_detach() == 0);
		CHECK(omh_libfabric_detach() == -EINVAL);
	} else {
		use_fabric();
		CHECK(!!omh_support() == (strcmp(argv[1], "preloaded") == 0));
	}
	CHECK(import_rival() == 0);
	CHECK(omh_libfabric_attach() == (strcmp(argv[1], "too-new") == 0 ? -ENOTSUP : -EBUSY) &&
	      omh_support() == 0);
	return fi_close(&rival.fid);
}
