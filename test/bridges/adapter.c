/*
 * An RDMA adapter that is not there, for libfabric's verbs provider: with it the real cache runs
 * without a device. A program links it before libibverbs. It can only register memory.
 */
#include <errno.h>
#include <infiniband/verbs.h>
#include <stdlib.h>

#include "adapter.h"

#undef ibv_query_port
#undef ibv_reg_mr

void (*adapter_pin)(struct ibv_mr *mr), (*adapter_unpin)(struct ibv_mr *mr);

static struct ibv_device device = { .name = "absent0", .transport_type = IBV_TRANSPORT_IB };
static struct ibv_device *devices[] = { &device, NULL };
static struct ibv_context context = { .device = &device, .async_fd = -1 };
static struct ibv_context *contexts[] = { &context, NULL };

struct ibv_device **ibv_get_device_list(int *count)
{
	if (count)
		*count = 1;
	return devices;
}

struct ibv_context **rdma_get_devices(int *count)
{
	if (count)
		*count = 1;
	return contexts;
}

struct ibv_context *ibv_open_device(struct ibv_device *which)
{
	(void)which;
	return &context;
}

int ibv_query_device(struct ibv_context *which, struct ibv_device_attr *attr)
{
	(void)which;
	*attr = (struct ibv_device_attr){ .max_qp = 1024,
					  .max_qp_wr = 1024,
					  .max_sge = 4,
					  .max_cq = 1024,
					  .max_mr = 1 << 20,
					  .phys_port_cnt = 1 };
	return 0;
}

int ibv_query_port(struct ibv_context *which, uint8_t port, struct _compat_ibv_port_attr *compat)
{
	struct ibv_port_attr *attr = (struct ibv_port_attr *)compat;

	(void)which, (void)port;
	attr->state = IBV_PORT_ACTIVE;
	attr->active_mtu = IBV_MTU_4096;
	attr->max_msg_sz = 1 << 30;
	attr->link_layer = IBV_LINK_LAYER_INFINIBAND;
	return 0;
}

int ibv_query_gid(struct ibv_context *which, uint8_t port, int index, union ibv_gid *gid)
{
	(void)which, (void)port, (void)index;
	*gid = (union ibv_gid){ 0 };
	return 0;
}

/* No address belongs to it, so the provider offers only datagrams, and never opens a socket. */
int rdma_getaddrinfo(const char *node, const char *service, const void *hints, void *found)
{
	(void)node, (void)service, (void)hints, (void)found;
	errno = ENODEV;
	return -1;
}

int rdma_create_id(void *channel, void *id, void *arg, int space)
{
	(void)channel, (void)id, (void)arg, (void)space;
	errno = ENODEV;
	return -1;
}

/* The efa provider asks every device. */
int efadv_query_device(struct ibv_context *which, void *attr, uint32_t size)
{
	(void)which, (void)attr, (void)size;
	return EOPNOTSUPP;
}

struct ibv_pd *ibv_alloc_pd(struct ibv_context *which)
{
	static struct ibv_pd pd = { .context = &context };

	(void)which;
	return &pd;
}

struct ibv_cq *ibv_create_cq(struct ibv_context *which, int entries, void *arg,
			     struct ibv_comp_channel *channel, int vector)
{
	static struct ibv_cq cq = { .context = &context };

	(void)which, (void)entries, (void)arg, (void)channel, (void)vector;
	return &cq;
}

struct ibv_qp *ibv_create_qp(struct ibv_pd *pd, struct ibv_qp_init_attr *attr)
{
	static struct ibv_qp qp = { .context = &context };

	(void)pd;
	return attr->cap.max_inline_data <= 256 ? &qp : NULL;
}

struct ibv_mr *ibv_reg_mr(struct ibv_pd *pd, void *addr, size_t length, int access)
{
	struct ibv_mr *mr = calloc(1, sizeof(*mr));

	(void)access;
	if (!mr)
		return NULL;
	*mr = (struct ibv_mr){ .context = &context, .pd = pd, .addr = addr, .length = length };
	adapter_pin(mr);
	return mr;
}

struct ibv_mr *ibv_reg_mr_iova2(struct ibv_pd *pd, void *addr, size_t length, uint64_t iova,
				unsigned access)
{
	(void)iova;
	return ibv_reg_mr(pd, addr, length, (int)access);
}

int ibv_dereg_mr(struct ibv_mr *mr)
{
	adapter_unpin(mr);
	free(mr);
	return 0;
}

#define DOES_NOTHING(result, name, type)                                                           \
	result name(type object)                                                                   \
	{                                                                                          \
		(void)object;                                                                      \
		return (result)0;                                                                  \
	}
DOES_NOTHING(void, ibv_free_device_list, struct ibv_device **)
DOES_NOTHING(void, rdma_free_devices, struct ibv_context **)
DOES_NOTHING(int, ibv_close_device, struct ibv_context *)
DOES_NOTHING(int, ibv_dealloc_pd, struct ibv_pd *)
DOES_NOTHING(int, ibv_destroy_cq, struct ibv_cq *)
DOES_NOTHING(int, ibv_destroy_qp, struct ibv_qp *)
