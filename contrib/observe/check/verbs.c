/*
 * Follows the keys that libibverbs makes, and the work requests that name them. ibv_post_send and
 * ibv_post_recv are inline, so it is the device's table of operations that is wrapped.
 */
#include <dlfcn.h>
#include <errno.h>
#include <infiniband/verbs.h>
#include <string.h>

#include "checker.h"
#include "contrib/observe/mpi/mpi_abi.h"
#include "pinned.h"
#include "private.h"

#undef ibv_reg_mr
#undef ibv_reg_mr_iova

#define DEVICES 256

/* A context that is closed leaves its entry for the next one at that address. */
static struct device {
	struct ibv_context *context;
	__typeof__(ibv_post_send) *post_send;
	__typeof__(ibv_post_recv) *post_recv;
} devices[DEVICES];
static _Atomic size_t device_count;

static struct device *device_of(const struct ibv_context *context)
{
	struct device *device = devices;

	while (device < devices + device_count && device->context != context)
		device++;
	return device;
}

static void check_list(const struct ibv_qp *qp, const char *call, const struct ibv_sge *list,
		       int count)
{
	struct check_log *log = checker_log;

	for (int i = 0; log && i < count; i++) {
		__atomic_fetch_add(&log->posts, 1, __ATOMIC_RELAXED);
		pinned_post(qp->pd, list[i].lkey,
			    (struct use){ .start = list[i].addr,
					  .end = list[i].addr + list[i].length,
					  .call = call });
	}
}

static int post_send(struct ibv_qp *qp, struct ibv_send_wr *first, struct ibv_send_wr **bad)
{
	for (const struct ibv_send_wr *request = first; request; request = request->next)
		if (!(request->send_flags & IBV_SEND_INLINE))
			check_list(qp, "ibv_post_send", request->sg_list, request->num_sge);
	return device_of(qp->context)->post_send(qp, first, bad);
}

static int post_recv(struct ibv_qp *qp, struct ibv_recv_wr *first, struct ibv_recv_wr **bad)
{
	for (const struct ibv_recv_wr *request = first; request; request = request->next)
		check_list(qp, "ibv_post_recv", request->sg_list, request->num_sge);
	return device_of(qp->context)->post_recv(qp, first, bad);
}

static void wrap_device(struct ibv_context *context)
{
	struct device *device;

	if (!checker_lock())
		return;
	device = device_of(context);
	if (device == devices + DEVICES) {
		checker_fall_short("more than 256 verbs contexts were opened");
	} else if (context->ops.post_send != post_send) {
		*device =
			(struct device){ context, context->ops.post_send, context->ops.post_recv };
		device_count += device == devices + device_count;
		context->ops.post_send = post_send;
		context->ops.post_recv = post_recv;
	}
	checker_unlock();
}

/* Older loaders give RTLD_NEXT a symbol's oldest version, whose structs differ. */
static void *find_next(void *_Atomic *found, const char *name)
{
	void *function = atomic_load(found), *library;
	Dl_info info;

	if (function)
		return function;
	function = mpi_abi_find(name);
	if (function && dladdr(function, &info) && strstr(info.dli_fname, "/libibverbs") &&
	    (library = dlopen(info.dli_fname, RTLD_LAZY | RTLD_NOLOAD)))
		function = dlsym(library, name);
	atomic_store(found, function);
	return function;
}

#define NEXT(name)                                                                                 \
	static void *_Atomic found;                                                                \
	__typeof__(name) *next = find_next(&found, #name)

/* libibverbs makes one of its calls from another. */
static OMH_TLS unsigned depth;

static void enter(void)
{
	checker_start();
	depth++;
}

static struct ibv_mr *leave(struct ibv_mr *mr, void *address, size_t length, uint64_t iova,
			    unsigned access)
{
	const int saved_errno = errno;
	struct check_log *log = checker_log;

	/* The adapter follows the pages of an on-demand key by itself. */
	if (--depth || !mr || !log || !length || access & IBV_ACCESS_ON_DEMAND)
		return mr;
	__atomic_fetch_add(&log->registrations, 1, __ATOMIC_RELAXED);
	wrap_device(mr->context);
	if (access & IBV_ACCESS_ZERO_BASED)
		iova = 0;
	pinned_add_key(mr, &(struct key){ mr->pd, mr->lkey, (uintptr_t)address - iova },
		       (uintptr_t)address, length);
	errno = saved_errno;
	return mr;
}

struct ibv_mr *ibv_reg_mr(struct ibv_pd *pd, void *addr, size_t length, int access)
{
	NEXT(ibv_reg_mr);

	enter();
	return leave(next(pd, addr, length, access), addr, length, (uintptr_t)addr,
		     (unsigned)access);
}

struct ibv_mr *ibv_reg_mr_iova(struct ibv_pd *pd, void *addr, size_t length, uint64_t iova,
			       int access)
{
	NEXT(ibv_reg_mr_iova);

	enter();
	return leave(next(pd, addr, length, iova, access), addr, length, iova, (unsigned)access);
}

struct ibv_mr *ibv_reg_mr_iova2(struct ibv_pd *pd, void *addr, size_t length, uint64_t iova,
				unsigned access)
{
	NEXT(ibv_reg_mr_iova2);

	enter();
	return leave(next(pd, addr, length, iova, access), addr, length, iova, access);
}

/* The key may have new pages afterwards, so it is followed no further. */
int ibv_rereg_mr(struct ibv_mr *mr, int flags, struct ibv_pd *pd, void *addr, size_t length,
		 int access)
{
	NEXT(ibv_rereg_mr);

	pinned_remove_key(mr);
	return next(mr, flags, pd, addr, length, access);
}

int ibv_dereg_mr(struct ibv_mr *mr)
{
	NEXT(ibv_dereg_mr);

	pinned_remove_key(mr);
	return next(mr);
}
