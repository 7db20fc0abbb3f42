/* fi_write and fi_read between two endpoints on this host. */
#include <stdio.h>
#include <string.h>

#include <rdma/fi_cm.h>
#include <rdma/fi_errno.h>
#include <rdma/fi_rma.h>

#include "job.h"
#include "opal_memhooks_ofi.h"
#include "transport.h"

#define API_VERSION FI_VERSION(1, 9)

static struct fi_info *info;
static struct fid_fabric *fabric;
static struct fid_domain *domain;
static struct fid_av *addresses;
static struct fid_cq *completions;
static struct fid_ep *endpoint;
static fi_addr_t peer_address;
static struct omh_ofi *ofi;

static void require(ssize_t result, const char *action)
{
	if (result < 0)
		job_fail("libfabric cannot %s: %s", action, fi_strerror((int)-result));
}

static void find_provider(const char *name)
{
	struct fi_info *hints = fi_allocinfo();

	job_require_system(hints, "allocate libfabric's hints");
	hints->caps = FI_RMA;
	hints->mode = FI_CONTEXT | FI_CONTEXT2;
	hints->ep_attr->type = FI_EP_RDM;
	hints->domain_attr->mr_mode = OMH_OFI_MR_MODE;
	/* MPI says that a write is done, so by then its bytes must have arrived. */
	hints->tx_attr->op_flags = FI_DELIVERY_COMPLETE;
	hints->fabric_attr->prov_name = strdup(name);
	/* shm has names, not addresses. Every other provider listens on loopback alone. */
	const char *node = strcasecmp(name, "shm") ? "127.0.0.1" : NULL;
	int error = fi_getinfo(API_VERSION, node, NULL, node ? FI_SOURCE : 0, hints, &info);

	fi_freeinfo(hints);
	if (error)
		job_fail(
			"libfabric has no provider '%s' with remote access on loopback: %s (try tcp "
			"or shm; fi_info -l lists them all, and FI_PROVIDER hides some)",
			name, fi_strerror(-error));
}

static const struct omh_registrar *ofi_open(const struct options *options)
{
	struct fi_cq_attr queue = { .format = FI_CQ_FORMAT_CONTEXT };
	struct fi_av_attr vector = { .type = FI_AV_TABLE };
	char mine[256] = "", theirs[sizeof(mine)];

	find_provider(options->provider);
	require(fi_fabric(info->fabric_attr, &fabric, NULL), "open the fabric");
	require(fi_domain(fabric, info, &domain, NULL), "open the domain");
	require(fi_av_open(domain, &vector, &addresses, NULL), "open an address vector");
	require(fi_cq_open(domain, &queue, &completions, NULL), "open a completion queue");
	require(fi_endpoint(domain, info, &endpoint, NULL), "open an endpoint");
	require(fi_ep_bind(endpoint, &addresses->fid, 0), "bind the address vector");
	require(fi_ep_bind(endpoint, &completions->fid, FI_TRANSMIT | FI_RECV), "bind the queue");
	require(fi_enable(endpoint), "enable the endpoint");
	require(fi_getname(&endpoint->fid, mine, &(size_t){ sizeof(mine) }), "name the endpoint");
	job_swap(mine, theirs, sizeof(mine));
	if (fi_av_insert(addresses, theirs, 1, &peer_address, 0, NULL) != 1)
		job_fail("libfabric cannot reach rank %d, which must be on this host", peer);
	job_require(omh_ofi_open(domain, info, endpoint, &ofi));
	return omh_ofi_registrar(ofi);
}

static struct remote ofi_expose(const struct piece *piece)
{
	return (struct remote){ omh_ofi_remote_address(piece->key, piece->data),
				omh_ofi_remote_key(piece->key) };
}

static bool ofi_post(const struct piece *piece, struct remote remote, bool writing)
{
	static struct fi_context2 context;
	void *descriptor = omh_ofi_descriptor(piece->key);
	ssize_t result = writing ? fi_write(endpoint, piece->data, piece->length, descriptor,
					    peer_address, remote.address, remote.key, &context)
				 : fi_read(endpoint, piece->data, piece->length, descriptor,
					   peer_address, remote.address, remote.key, &context);

	if (result == -FI_EAGAIN)
		return false;
	if (result)
		job_fail("lost rank %d: %s", peer, fi_strerror((int)-result));
	return true;
}

static bool ofi_poll(void)
{
	struct fi_cq_err_entry entry = { 0 };
	ssize_t result = fi_cq_read(completions, &entry, 1);

	if (result == -FI_EAVAIL && fi_cq_readerr(completions, &entry, 0) > 0)
		job_fail("lost rank %d: %s", peer, fi_strerror(entry.err));
	if (result != -FI_EAGAIN)
		require(result, "read a completion");
	return result > 0;
}

static void ofi_move(const struct piece *piece, bool sending)
{
	static const struct remote_access access = { ofi_expose, ofi_post, ofi_poll };

	rendezvous(&access, piece, sending);
}

static void ofi_close(void)
{
	omh_ofi_close(ofi);
	require(fi_close(&endpoint->fid), "close the endpoint");
	require(fi_close(&completions->fid), "close the completion queue");
	require(fi_close(&addresses->fid), "close the address vector");
	/* This fails if a region is still registered. */
	require(fi_close(&domain->fid), "close the domain");
	require(fi_close(&fabric->fid), "close the fabric");
	fi_freeinfo(info);
}

const struct transport ofi_transport = {
	.name = "ofi",
	.never_stale = "a software provider follows addresses and pins no pages",
	.open = ofi_open,
	.move = ofi_move,
	.close = ofi_close,
};
