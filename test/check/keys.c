/*
 * A verbs program that writes to itself through keys that are fresh, stale and partly stale, for
 * omh check on Soft-RoCE. It prints whether each write brought the old bytes.
 */
#include <infiniband/verbs.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#define SIZE (64 << 10)
#define GID_INDEX 1

static struct ibv_pd *pd;
static struct ibv_qp *qp;
static struct ibv_mr *target;

static void require(int holds, const char *what)
{
	if (!holds) {
		perror(what);
		exit(2);
	}
}

static struct ibv_mr *new_key(int flags)
{
	void *buffer = mmap(NULL, SIZE, PROT_READ | PROT_WRITE, flags | MAP_ANONYMOUS, -1, 0);
	struct ibv_mr *mr = ibv_reg_mr(pd, memset(buffer, 'o', SIZE), SIZE,
				       IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE);

	require(mr != NULL, "ibv_reg_mr");
	return mr;
}

static void connect_to_self(void)
{
	struct ibv_device **devices = ibv_get_device_list(NULL);
	struct ibv_context *context = devices && *devices ? ibv_open_device(*devices) : NULL;
	struct ibv_qp_init_attr wanted = { .qp_type = IBV_QPT_RC, .cap = { 4, 4, 1, 1, 0 } };
	struct ibv_qp_attr attr = { .qp_access_flags = IBV_ACCESS_REMOTE_WRITE,
				    .port_num = 1,
				    .path_mtu = IBV_MTU_1024,
				    .timeout = 18,
				    .retry_cnt = 7,
				    .ah_attr = {
					    .is_global = 1,
					    .port_num = 1,
					    .grh = { .sgid_index = GID_INDEX, .hop_limit = 1 } } };

	require(context != NULL, "ibv_open_device");
	pd = ibv_alloc_pd(context);
	wanted.send_cq = wanted.recv_cq = ibv_create_cq(context, 8, NULL, NULL, 0);
	qp = ibv_create_qp(pd, &wanted);
	require(qp && !ibv_query_gid(context, 1, GID_INDEX, &attr.ah_attr.grh.dgid),
		"ibv_create_qp");
	attr.dest_qp_num = qp->qp_num;
	attr.qp_state = IBV_QPS_INIT;
	require(!ibv_modify_qp(qp, &attr,
			       IBV_QP_STATE | IBV_QP_PKEY_INDEX | IBV_QP_PORT |
				       IBV_QP_ACCESS_FLAGS),
		"INIT");
	attr.qp_state = IBV_QPS_RTR;
	require(!ibv_modify_qp(qp, &attr,
			       IBV_QP_STATE | IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN |
				       IBV_QP_RQ_PSN | IBV_QP_MAX_DEST_RD_ATOMIC |
				       IBV_QP_MIN_RNR_TIMER),
		"RTR");
	attr.qp_state = IBV_QPS_RTS;
	require(!ibv_modify_qp(qp, &attr,
			       IBV_QP_STATE | IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY |
				       IBV_QP_SQ_PSN | IBV_QP_MAX_QP_RD_ATOMIC),
		"RTS");
}

/* Fills the first half of the buffer anew, and writes that half to the target. */
static void write_half(const char *name, const struct ibv_mr *mr)
{
	static char fill = 'A';
	struct ibv_sge piece = { (uintptr_t)memset(mr->addr, ++fill, SIZE / 2), SIZE / 2,
				 mr->lkey };
	struct ibv_send_wr *bad, request = { .sg_list = &piece,
					     .num_sge = 1,
					     .opcode = IBV_WR_RDMA_WRITE,
					     .send_flags = IBV_SEND_SIGNALED,
					     .wr.rdma = { (uintptr_t)target->addr, target->rkey } };
	struct ibv_wc done;

	require(!ibv_post_send(qp, &request, &bad), "ibv_post_send");
	while (!ibv_poll_cq(qp->send_cq, 1, &done))
		continue;
	require(done.status == IBV_WC_SUCCESS, "the write");
	printf("%s: %s\n", name, *(char *)target->addr == fill ? "fresh" : "stale");
}

int main(void)
{
	struct ibv_mr *mr;
	void *buffer;

	connect_to_self();
	target = new_key(MAP_PRIVATE);
	mr = new_key(MAP_PRIVATE);
	buffer = mr->addr;
	write_half("untouched", mr);
	madvise((char *)buffer + SIZE / 2, SIZE / 2, MADV_DONTNEED);
	write_half("other half", mr);

	ibv_dereg_mr(mr);
	mr = ibv_reg_mr(pd, buffer, SIZE, 0);
	write_half("registered again", mr);
	madvise((char *)buffer + SIZE - 4096, 4096, MADV_DONTNEED);
	madvise(buffer, 4096, MADV_DONTNEED); /* at release */
	write_half("released", mr);

	mr = new_key(MAP_SHARED);
	madvise(mr->addr, SIZE, MADV_DONTNEED);
	write_half("shared", mr);
	return 0;
}
