/* RDMA writes and reads over one reliable connection. */
#include <errno.h>
#include <netinet/in.h>
#include <string.h>

#include "job.h"
#include "opal_memhooks_verbs.h"
#include "transport.h"

struct address {
	union ibv_gid gid;
	uint32_t queue_pair;
	enum ibv_mtu mtu;
	uint16_t lid;
};

static struct ibv_context *device;
static uint8_t port;
static struct ibv_port_attr port_attr;
static struct ibv_pd *domain;
static struct ibv_cq *completions;
static struct ibv_qp *queue_pair;
static struct omh_verbs *verbs;

static void require(bool ok, const char *action)
{
	if (!ok)
		job_fail("verbs cannot %s: %s%s", action, strerror(errno),
			 errno == ENOMEM ? " (raise the locked-memory limit with ulimit -l)" : "");
}

static bool find_active_port(void)
{
	for (port = 1; !ibv_query_port(device, port, &port_attr); port++)
		if (port_attr.state == IBV_PORT_ACTIVE)
			return true;
	return false;
}

static void open_device(const char *name)
{
	struct ibv_device **list = ibv_get_device_list(NULL);

	for (size_t i = 0; list && list[i] && !device; i++) {
		if (name && strcmp(name, ibv_get_device_name(list[i])) != 0)
			continue;
		device = ibv_open_device(list[i]);
		require(device, "open the device");
		if (!find_active_port()) {
			ibv_close_device(device);
			device = NULL;
		}
	}
	if (!device)
		job_fail("there is no RDMA device%s%s with an active port (ibv_devinfo lists them; "
			 "without one, use Soft-RoCE or --transport uring)",
			 name ? " named " : "", name ? name : "");
	ibv_free_device_list(list);
}

/* RoCE routes by IP address, so prefer an IPv4 one; the last is that of the newest RoCE version. */
static uint8_t choose_gid(union ibv_gid *gid)
{
	uint8_t chosen = 0;
	struct in6_addr address;

	for (int i = 0; i < port_attr.gid_tbl_len && i <= UINT8_MAX; i++) {
		if (ibv_query_gid(device, port, i, gid))
			continue;
		memcpy(&address, gid, sizeof(address));
		if (IN6_IS_ADDR_V4MAPPED(&address))
			chosen = (uint8_t)i;
	}
	require(!ibv_query_gid(device, port, chosen, gid), "read the port's address");
	return chosen;
}

static void enter_state(struct ibv_qp_attr *attr, enum ibv_qp_state state, int fields)
{
	attr->qp_state = state;
	errno = ibv_modify_qp(queue_pair, attr, IBV_QP_STATE | fields);
	require(!errno, "connect to the other rank");
}

static void connect_ranks(void)
{
	struct address theirs, mine = {
		.queue_pair = queue_pair->qp_num,
		.mtu = port_attr.active_mtu,
		.lid = port_attr.lid,
	};
	uint8_t gid_index = choose_gid(&mine.gid);

	job_swap(&mine, &theirs, sizeof(mine));
	struct ibv_qp_attr attr = {
		.port_num = port,
		.qp_access_flags = IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_READ,
		.path_mtu = mine.mtu < theirs.mtu ? mine.mtu : theirs.mtu,
		.dest_qp_num = theirs.queue_pair,
		.ah_attr = {
			.grh = { .dgid = theirs.gid, .sgid_index = gid_index, .hop_limit = 64 },
			.is_global = port_attr.link_layer == IBV_LINK_LAYER_ETHERNET,
			.dlid = theirs.lid,
			.port_num = port,
		},
		.max_rd_atomic = 1,
		.max_dest_rd_atomic = 1,
		.min_rnr_timer = 12,
		.timeout = 19, /* 2 s a try: an emulated device can be that slow */
		.retry_cnt = 7,
		.rnr_retry = 6,
	};

	enter_state(&attr, IBV_QPS_INIT, IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS);
	enter_state(&attr, IBV_QPS_RTR,
		    IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN |
			    IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER);
	enter_state(&attr, IBV_QPS_RTS,
		    IBV_QP_SQ_PSN | IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY |
			    IBV_QP_MAX_QP_RD_ATOMIC);
}

static const struct omh_registrar *verbs_open(const struct options *options)
{
	open_device(options->device);
	domain = ibv_alloc_pd(device);
	require(domain, "allocate a protection domain");
	completions = ibv_create_cq(device, 4, NULL, NULL, 0);
	require(completions, "create a completion queue");
	struct ibv_qp_init_attr attr = {
		.send_cq = completions,
		.recv_cq = completions,
		.cap = { .max_send_wr = 4, .max_recv_wr = 1, .max_send_sge = 1, .max_recv_sge = 1 },
		.qp_type = IBV_QPT_RC,
		.sq_sig_all = 1,
	};

	queue_pair = ibv_create_qp(domain, &attr);
	require(queue_pair, "create a queue pair");
	connect_ranks();
	job_require(omh_verbs_open(domain, &verbs));
	return omh_verbs_registrar(verbs);
}

static struct remote verbs_expose(const struct piece *piece)
{
	return (struct remote){ (uintptr_t)piece->data, omh_verbs_mr(piece->key)->rkey };
}

static bool verbs_post(const struct piece *piece, struct remote remote, bool writing)
{
	struct ibv_sge local = { (uintptr_t)piece->data, (uint32_t)piece->length,
				 omh_verbs_mr(piece->key)->lkey };
	struct ibv_send_wr *refused, request = {
		.sg_list = &local,
		.num_sge = 1,
		.opcode = writing ? IBV_WR_RDMA_WRITE : IBV_WR_RDMA_READ,
		.wr.rdma = { remote.address, (uint32_t)remote.key },
	};

	errno = ibv_post_send(queue_pair, &request, &refused);
	require(!errno, "post a request");
	return true;
}

static bool verbs_poll(void)
{
	struct ibv_wc completion;
	int count = ibv_poll_cq(completions, 1, &completion);

	require(count >= 0, "read a completion");
	if (count && completion.status != IBV_WC_SUCCESS)
		job_fail("lost rank %d: %s", peer, ibv_wc_status_str(completion.status));
	return count;
}

static void verbs_move(const struct piece *piece, bool sending)
{
	static const struct remote_access access = { verbs_expose, verbs_post, verbs_poll };

	rendezvous(&access, piece, sending);
}

static void verbs_close(void)
{
	omh_verbs_close(verbs);
	ibv_destroy_qp(queue_pair);
	ibv_destroy_cq(completions);
	/* This fails if a region is still registered. */
	errno = ibv_dealloc_pd(domain);
	require(!errno, "free the protection domain");
	ibv_close_device(device);
}

const struct transport verbs_transport = {
	.name = "verbs",
	.open = verbs_open,
	.move = verbs_move,
	.close = verbs_close,
};
