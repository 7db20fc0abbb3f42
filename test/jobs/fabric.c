/* Stands for a libfabric of version 2.MINOR. */
#include <rdma/fabric.h>

#ifndef MINOR
#define MINOR 6
#endif

uint32_t fi_version(void)
{
	return FI_VERSION(2, MINOR);
}

int fi_fabric(struct fi_fabric_attr *attr, struct fid_fabric **fabric, void *context)
{
	(void)attr, (void)fabric, (void)context;
	return 0;
}
