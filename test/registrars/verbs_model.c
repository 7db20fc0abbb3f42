/*
 * The verbs registrar on a model of libibverbs, whose functions this program defines. No software
 * device takes a dma-buf or has a BAR; verbs.c has what Soft-RoCE can show.
 */
#include "config.h"

#include <fcntl.h>

#include "bundled.h"
#include "opal_memhooks_verbs.h"

enum {
	MAX_REGION = 1 << 20,
	RELAXED_ORDERING = 1 << 20,
};

static struct {
	uint64_t offset, iova;
	int access, dmabuf_fd;
	bool hides, needs_hiding;
	int open, error, dmabuf_error;
} model;

static struct ibv_pd domain;
static struct omh_verbs *verbs;
static const struct omh_registrar *registrar;

static struct ibv_mr *model_region(uint64_t iova, size_t length, int fd, int access, int error)
{
	struct ibv_mr *mr = error ? NULL : calloc(1, sizeof(*mr));

	errno = error;
	if (!mr)
		return NULL;
	mr->length = length;
	model.iova = iova;
	model.dmabuf_fd = fd;
	model.access = access;
	model.open++;
	return mr;
}

struct ibv_mr *(ibv_reg_mr)(struct ibv_pd *pd, void *addr, size_t length, int access)
{
	ck_assert_ptr_eq(pd, &domain);
#ifdef IBV_ACCESS_OPTIONAL_RANGE
	/* rdma-core 28 to 31 would hand it to a kernel that may refuse it. */
	ck_assert(!(access & IBV_ACCESS_OPTIONAL_RANGE));
#endif
	if (model.hides)
		ck_assert(!madvise(addr, length, MADV_DONTFORK));
	return model_region((uintptr_t)addr, length, -1, access, model.error);
}

#ifdef IBV_ACCESS_OPTIONAL_RANGE
struct ibv_mr *ibv_reg_mr_iova2(struct ibv_pd *pd, void *addr, size_t length, uint64_t iova,
				unsigned access)
{
	ck_assert(pd == &domain && iova == (uintptr_t)addr);
	return model_region(iova, length, -1, (int)access, model.error);
}
#endif

int ibv_dereg_mr(struct ibv_mr *mr)
{
	model.open--;
	free(mr);
	return 0;
}

int ibv_query_device(struct ibv_context *context, struct ibv_device_attr *attr)
{
	(void)context;
	*attr = (struct ibv_device_attr){ .max_mr_size = MAX_REGION };
	return 0;
}

static void open_model(void)
{
	ck_ok(omh_verbs_open(&domain, &verbs));
	registrar = omh_verbs_registrar(verbs);
}

static void close_model(void)
{
	omh_verbs_close(verbs);
	ck_assert_int_eq(model.open, 0);
}

static int reg(unsigned access, void **key)
{
	return registrar->reg(registrar->context, &model, 4096, access, key);
}

START_TEST(it_consents_and_states_the_largest_region)
{
	ck_assert(registrar->flags & OMH_REGISTRAR_DEREG_ANYWHERE);
	ck_assert_uint_eq(registrar->max_length, MAX_REGION);
}
END_TEST

#if HAVE_DECL_IBV_IS_FORK_INITIALIZED
enum ibv_fork_status ibv_is_fork_initialized(void)
{
	return model.needs_hiding ? IBV_FORK_DISABLED : IBV_FORK_UNNEEDED;
}

START_TEST(it_says_dontfork_unless_pages_are_shown_to_be_inherited)
{
	close_model();
	model.hides = _i == 1;
	model.needs_hiding = _i == 2;
	model.error = _i == 3 ? ENOMEM : 0;
	open_model();
	ck_assert_int_eq(!!(registrar->flags & OMH_REGISTRAR_DONTFORK), _i != 0);
}
END_TEST
#endif

START_TEST(further_flags_reach_verbs)
{
	void *key;

	ck_ok(reg(OMH_ACCESS_REMOTE_WRITE | RELAXED_ORDERING, &key));
	ck_assert_int_eq(model.access,
			 IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE | RELAXED_ORDERING);
	registrar->dereg(registrar->context, key);
}
END_TEST

static int refusing_reg(void *context, void *addr, size_t length, unsigned access, void **key)
{
	(void)context, (void)addr, (void)length, (void)access, (void)key;
	return -EXDEV;
}

static int refusing_reg_with(void *context, const struct omh_registration *what, void **key)
{
	return refusing_reg(context, what->addr, what->length, what->access, key);
}

START_TEST(changes_to_a_copy_take_effect)
{
	struct omh_registrar copy = *registrar;
	struct omh_ref *ref;

	if (_i)
		copy.reg = refusing_reg;
	else
		copy.reg_with = refusing_reg_with;
	ck_assert_int_eq(omh_cache_get(cache_over(&copy), map_filled(1, 1), 1, 0, &ref), -EXDEV);
}
END_TEST

START_TEST(refusals_name_their_remedy)
{
	void *key;

	model.error = EINVAL;
	unsetenv("RDMAV_HUGEPAGES_SAFE");
	ck_refused(reg(0, &key), -EINVAL, "set RDMAV_HUGEPAGES_SAFE=1");
	ck_refused(reg_device(registrar, "gpu:3", -1, &key), -EINVAL, "128 KiB of gpu:3");
	setenv("RDMAV_HUGEPAGES_SAFE", "1", 1);
	ck_refused(reg(0, &key), -EINVAL, strerror(EINVAL));
	model.error = ENOMEM;
	ck_refused(reg(0, &key), -ENOMEM, "locked-memory limit");
	ck_refused(reg_device(registrar, "gpu:3", -1, &key), -ENOSPC, "gpu:3: its BAR space");
	model.error = EFAULT;
	ck_refused(reg_device(registrar, "gpu:3", -1, &key), -ENOSPC, "peer-memory module");
}
END_TEST

#if HAVE_DECL_IBV_REG_DMABUF_MR
struct ibv_mr *ibv_reg_dmabuf_mr(struct ibv_pd *pd, uint64_t offset, size_t length, uint64_t iova,
				 int fd, int access)
{
	ck_assert_ptr_eq(pd, &domain);
	model.offset = offset;
	return model_region(iova, length, fd, access, model.dmabuf_error);
}

START_TEST(a_dmabuf_is_addressed_like_the_memory_behind_it)
{
	void *key;

	ck_assert(registrar->flags & OMH_REGISTRAR_DMABUF);
	ck_ok(reg_device(registrar, "gpu:0", 0, &key));
	ck_assert_int_eq(model.dmabuf_fd, 0);
	ck_assert_uint_eq(model.offset, DEVICE_OFFSET);
	ck_assert_uint_eq(model.iova, (uintptr_t)DEVICE_ADDRESS);
	ck_assert_uint_eq(omh_verbs_mr(key)->length, DEVICE_LENGTH);
	ck_assert_int_eq(model.access, IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE);
	registrar->dereg(registrar->context, key);
}
END_TEST

/* One allocation, of which the second half is asked for. */
static int query(void *context, const void *addr, struct omh_chunk *chunk)
{
	(void)context, (void)addr;
	chunk->base = (char *)DEVICE_ADDRESS - DEVICE_LENGTH;
	chunk->length = 2 * DEVICE_LENGTH;
	chunk->flags = OMH_CHUNK_HAS_ID;
	return 0;
}

static int export_fd(void *context, void *addr, size_t length, int *fd, uint64_t *offset)
{
	(void)length;
	*fd = *(int *)context = memfd_create("dma-buf", 0);
	*offset = (uintptr_t)addr - ((uintptr_t)DEVICE_ADDRESS - DEVICE_LENGTH);
	return 0;
}

START_TEST(a_cache_prefers_a_dmabuf_and_falls_back_to_peer_memory)
{
	int fd = -1;
	const struct omh_device device = { .size = sizeof(device),
					   .name = "gpu:0",
					   .query = query,
					   .export_fd = export_fd,
					   .context = &fd };
	const struct omh_cache_attr attr = { .size = sizeof(attr),
					     .registrar = registrar,
					     .extra_access = RELAXED_ORDERING,
					     .device = &device };
	struct omh_cache *cache;
	struct omh_ref *ref;

	model.dmabuf_error = _i ? EOPNOTSUPP : 0;
	model.error = _i == 2 ? EFAULT : 0;
	ck_ok(omh_init());
	ck_ok(omh_cache_create(&attr, &cache));
	if (model.error) {
		ck_refused(omh_cache_get(cache, DEVICE_ADDRESS, 1, 0, &ref), -ENOSPC, "BAR space");
	} else {
		ck_ok(omh_cache_get(cache, DEVICE_ADDRESS, 1, 0, &ref));
		ck_assert_int_eq(model.dmabuf_fd, _i ? -1 : fd);
		ck_assert_uint_eq(model.iova, (uintptr_t)omh_ref_base(ref));
		ck_assert_int_eq(model.access, RELAXED_ORDERING);
		omh_cache_put(cache, ref);
	}
	ck_assert_msg(fd >= 0 && fcntl(fd, F_GETFD) < 0, "the dma-buf was left open");
	ck_ok(omh_cache_destroy(cache));
}
END_TEST
#endif

int main(void)
{
	TCase *tests = tcase_create("verbs");

	tcase_add_checked_fixture(tests, open_model, close_model);
	tcase_add_test(tests, it_consents_and_states_the_largest_region);
#if HAVE_DECL_IBV_IS_FORK_INITIALIZED
	tcase_add_loop_test(tests, it_says_dontfork_unless_pages_are_shown_to_be_inherited, 0, 4);
#endif
	tcase_add_test(tests, further_flags_reach_verbs);
	tcase_add_loop_test(tests, changes_to_a_copy_take_effect, 0, 2);
	tcase_add_test(tests, refusals_name_their_remedy);
#if HAVE_DECL_IBV_REG_DMABUF_MR
	tcase_add_test(tests, a_dmabuf_is_addressed_like_the_memory_behind_it);
	tcase_add_loop_test(tests, a_cache_prefers_a_dmabuf_and_falls_back_to_peer_memory, 0, 3);
#endif
	return run_tests("verbs_model", tests);
}
