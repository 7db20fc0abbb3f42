/*
 * The libfabric registrar on a model provider, since no software provider asks for every mr_mode
 * or takes device memory. transfer-ofi.sh has real ones.
 */
#include <fcntl.h>
#include <rdma/fi_errno.h>
#include <stdbool.h>
#include <sys/stat.h>
#include <unistd.h>

#include "bundled.h"
#include "opal_memhooks_ofi.h"

enum {
	PROVIDER_KEY = 7000,
	ATTR_SIZE = 112, /* of struct fi_mr_attr in libfabric 2.6 */
};

static struct {
	uint64_t access, taken_below;
	struct fid *bound;
	struct fi_mr_attr attr;
	struct iovec range;
	uint64_t offset;
	uint32_t version;
	int dmabuf_fd;
	bool enabled;
	int open, reg_error, bind_error;
} model;

static struct fi_domain_attr domain_attr;
static struct fi_info info = { .domain_attr = &domain_attr };
static struct fid_ep endpoint;
static struct omh_ofi *ofi;
static char buffer[4096];

uint32_t fi_version(void)
{
	return model.version;
}

static int model_close(struct fid *mr)
{
	model.open--;
	free(mr);
	return 0;
}

static int model_bind(struct fid *mr, struct fid *target, uint64_t flags)
{
	(void)mr, (void)flags;
	model.bound = target;
	return model.bind_error;
}

static int model_control(struct fid *mr, int command, void *argument)
{
	(void)mr, (void)argument;
	model.enabled = command == FI_ENABLE && model.bound;
	return 0;
}

static int model_reg(struct fid *domain, const void *addr, size_t length, uint64_t access,
		     uint64_t offset, uint64_t key, uint64_t flags, struct fid_mr **mr,
		     void *context)
{
	static struct fi_ops ops = { .close = model_close,
				     .bind = model_bind,
				     .control = model_control };

	(void)domain, (void)addr, (void)length, (void)offset, (void)flags, (void)context;
	if (model.reg_error)
		return model.reg_error;
	if (domain_attr.mr_mode & (FI_MR_PROV_KEY | 1))
		key = PROVIDER_KEY;
	else if (domain_attr.mr_key_size == 1 && key > 255)
		return -FI_EINVAL;
	else if (key < model.taken_below)
		return -FI_ENOKEY;
	*mr = malloc(sizeof(**mr));
	**mr = (struct fid_mr){ .fid.ops = &ops, .mem_desc = &model, .key = key };
	model.access = access;
	model.open++;
	return 0;
}

static int model_regattr(struct fid *domain, const struct fi_mr_attr *attr, uint64_t flags,
			 struct fid_mr **mr)
{
	/* ofi_mr_update_attr reads the fields of the version that the program asked for, which
	 * may be later than the headers that we were built with. */
	for (size_t i = offsetof(struct fi_mr_attr, device) + sizeof(attr->device); i < ATTR_SIZE;
	     i++)
		ck_assert_int_eq(((const char *)attr)[i], 0);
	model.attr = *attr;
	model.dmabuf_fd = -1;
	if (!flags)
		model.range = *attr->mr_iov;
	if (flags == 1ull << 40) { /* FI_MR_DMABUF, as fi_mr(3) gives it from 1.20 */
		const struct {
			int fd;
			uint64_t offset;
			size_t len;
			char *base_addr;
		} *dmabuf = (const void *)attr->mr_iov;

		model.dmabuf_fd = dmabuf->fd;
		model.offset = dmabuf->offset;
		model.range = (struct iovec){ dmabuf->base_addr + dmabuf->offset, dmabuf->len };
	}
	return model_reg(domain, NULL, 0, attr->access, 0, attr->requested_key, flags, mr, NULL);
}

static struct fid_domain domain = {
	.mr = &(struct fi_ops_mr){ .reg = model_reg, .regattr = model_regattr },
};

static void open_model(int mode, size_t key_size)
{
	domain_attr = (struct fi_domain_attr){ .mr_mode = mode, .mr_key_size = key_size };
	ck_ok(omh_ofi_open(&domain, &info, &endpoint, &ofi));
}

static int reg(unsigned access, void **key)
{
	const struct omh_registrar *registrar = omh_ofi_registrar(ofi);

	return registrar->reg(registrar->context, buffer, sizeof(buffer), access, key);
}

static void dereg(void *key)
{
	omh_ofi_registrar(ofi)->dereg(omh_ofi_registrar(ofi)->context, key);
}

static const struct {
	int mode;
	bool virtual_address, provider_key, bound;
} modes[] = {
	{ 0, false, false, false },
	{ FI_MR_VIRT_ADDR | FI_MR_LOCAL, true, false, false },
	{ FI_MR_PROV_KEY, false, true, false },
	{ FI_MR_ENDPOINT, false, false, true },
	{ OMH_OFI_MR_MODE, true, true, true },
	{ 1 /* FI_MR_BASIC */, true, true, false },
};

START_TEST(mr_mode_is_honoured)
{
	void *key, *other;

	open_model(modes[_i].mode, 8);
	ck_ok(reg(0, &key));
	ck_ok(reg(0, &other));
	ck_assert_uint_eq(omh_ofi_remote_address(key, buffer + 9),
			  modes[_i].virtual_address ? (uintptr_t)buffer + 9 : 9);
	if (modes[_i].provider_key)
		ck_assert_uint_eq(omh_ofi_remote_key(key), PROVIDER_KEY);
	else
		ck_assert_uint_ne(omh_ofi_remote_key(key), omh_ofi_remote_key(other));
	ck_assert_ptr_eq(omh_ofi_descriptor(key), &model);
	ck_assert_ptr_eq(model.bound, modes[_i].bound ? &endpoint.fid : NULL);
	ck_assert_int_eq(model.enabled, modes[_i].bound);
	dereg(key);
	dereg(other);
	ck_assert_int_eq(model.open, 0);
}
END_TEST

static const struct {
	unsigned access;
	uint64_t rights;
} rights[] = {
	{ 0, 0 },
	{ OMH_ACCESS_LOCAL_WRITE, FI_RECV | FI_READ },
	{ OMH_ACCESS_REMOTE_WRITE, FI_REMOTE_WRITE },
	{ OMH_ACCESS_REMOTE_READ, FI_REMOTE_READ },
	{ OMH_ACCESS_REMOTE_ATOMIC, FI_REMOTE_READ | FI_REMOTE_WRITE },
};

START_TEST(no_right_is_given_unasked)
{
	void *key;

	open_model(0, 8);
	ck_ok(reg(rights[_i].access, &key));
	ck_assert_uint_eq(model.access, rights[_i].rights | FI_SEND | FI_WRITE);
}
END_TEST

START_TEST(short_keys_wrap_round_and_pass_over_those_in_use)
{
	void *key;

	open_model(0, 1);
	model.taken_below = 255;
	for (int i = 0; i < 3; i++) {
		ck_ok(reg(0, &key));
		ck_assert_uint_eq(omh_ofi_remote_key(key), 255);
		dereg(key);
	}
	model.taken_below = 256;
	ck_refused(reg(0, &key), -ENOSPC, "no free key");
}
END_TEST

START_TEST(failures_name_their_cause_and_leave_nothing_open)
{
	void *key;

	open_model(FI_MR_ENDPOINT, 8);
	model.bind_error = -FI_EOPBADSTATE;
	ck_refused(reg(0, &key), -EIO, fi_strerror(FI_EOPBADSTATE));
	ck_assert_int_eq(model.open, 0);
	model.reg_error = -FI_ENOMEM;
	ck_refused(reg(0, &key), -ENOMEM, "libfabric cannot pin 4 KiB");
	ck_refused(omh_ofi_open(&domain, &info, NULL, &ofi), -EINVAL, "FI_MR_ENDPOINT");
	ck_refused(omh_ofi_open(NULL, &info, NULL, &ofi), -EINVAL, "domain");
	domain_attr.mr_mode = FI_MR_RAW;
	ck_refused(omh_ofi_open(&domain, &info, NULL, &ofi), -ENOTSUP, "FI_MR_RAW");
}
END_TEST

static const struct {
	enum fi_threading threading;
	char *provider;
	uint64_t flags;
} consents[] = {
	{ FI_THREAD_SAFE, "tcp", OMH_REGISTRAR_DEREG_ANYWHERE },
	{ FI_THREAD_SAFE, "verbs;ofi_rxm", OMH_REGISTRAR_DEREG_ANYWHERE | OMH_REGISTRAR_DONTFORK },
	{ FI_THREAD_SAFE, "efa", OMH_REGISTRAR_DEREG_ANYWHERE | OMH_REGISTRAR_DONTFORK },
	{ FI_THREAD_DOMAIN, "verbs", 0 },
	{ FI_THREAD_COMPLETION, "tcp", 0 },
	{ FI_THREAD_UNSPEC, NULL, 0 },
};

START_TEST(only_a_thread_safe_domain_consents)
{
	struct fi_fabric_attr fabric_attr = { .prov_name = consents[_i].provider };

	info.fabric_attr = &fabric_attr;
	domain_attr.threading = consents[_i].threading;
	ck_ok(omh_ofi_open(&domain, &info, NULL, &ofi));
	ck_assert_uint_eq(omh_ofi_registrar(ofi)->flags, consents[_i].flags);
	ck_ok(omh_cache_destroy(cache_over(omh_ofi_registrar(ofi))));
	omh_ofi_close(ofi);
}
END_TEST

static const struct {
	const char *name;
	int iface, ordinal;
} devices[] = { { "cuda:0", FI_HMEM_CUDA, 0 },
		{ "rocm:12", 2, 12 },
		{ "ze:1", 3, 1 },
		{ "ze:2.1", 3, 2 << 16 | 1 /* fi_hmem_ze_device(2, 1) */ } };

static void expect_device(int row, int fd)
{
	void *key;

	info.caps = FI_HMEM;
	open_model(0, 8);
	ck_ok(reg_device(omh_ofi_registrar(ofi), devices[row].name, fd, &key));
	ck_assert_int_eq(model.attr.iface, devices[row].iface);
	ck_assert_int_eq(model.attr.device.cuda, devices[row].ordinal);
	ck_assert_uint_eq(model.access, FI_REMOTE_WRITE | FI_SEND | FI_WRITE);
	ck_assert_int_eq(model.dmabuf_fd >= 0, fd >= 0);
	ck_assert_ptr_eq(model.range.iov_base, DEVICE_ADDRESS);
	ck_assert_uint_eq(model.range.iov_len, DEVICE_LENGTH);
	ck_assert_uint_eq(omh_ofi_remote_address(key, (char *)DEVICE_ADDRESS + 9), 9);
}

START_TEST(device_memory_names_its_runtime_and_takes_a_dmabuf_where_libfabric_does)
{
	model.version = FI_VERSION(1, 19);
	expect_device(_i, -1);
	ck_assert(!(omh_ofi_registrar(ofi)->flags & OMH_REGISTRAR_DMABUF));
	model.version = FI_VERSION(1, 20);
	expect_device(_i, memfd_create("dma-buf", 0));
	ck_assert(omh_ofi_registrar(ofi)->flags & OMH_REGISTRAR_DMABUF);
	ck_assert_uint_eq(model.offset, DEVICE_OFFSET);
}
END_TEST

/* In libfabric 2.6, opx copies the number in fi_opx_mr_reg_internal, and uses it in deferred work
 * and in transfers. verbs has done with it at once, so descriptors need not run out there. */
START_TEST(a_dmabuf_stays_open_for_a_provider_that_may_use_it_later)
{
	struct fi_fabric_attr fabric_attr = { .prov_name = _i ? "opx" : "verbs;ofi_rxm" };
	const int fd = memfd_create("dma-buf", 0);
	struct stat given, kept;
	void *key;

	info.fabric_attr = &fabric_attr;
	info.caps = FI_HMEM;
	open_model(0, 8);
	ck_ok(reg_device(omh_ofi_registrar(ofi), "cuda:0", fd, &key));
	model.reg_error = -FI_EINVAL;
	const int used = model.dmabuf_fd;

	ck_assert(reg_device(omh_ofi_registrar(ofi), "cuda:0", fd, &(void *){ NULL }));
	ck_assert(model.dmabuf_fd == fd || fcntl(model.dmabuf_fd, F_GETFD) < 0);
	ck_assert(!fstat(fd, &given) && !close(fd)); /* as the cache does */
	ck_assert_int_eq(!fstat(used, &kept) && kept.st_ino == given.st_ino, _i);
	dereg(key);
	ck_assert_int_lt(fcntl(used, F_GETFD), 0);
}
END_TEST

START_TEST(a_device_or_a_huge_page_is_refused_with_its_remedy)
{
	struct fi_fabric_attr fabric_attr = { .prov_name = "verbs;ofi_rxm" };
	void *key;

	info.fabric_attr = &fabric_attr;
	open_model(0, 8);
	ck_refused(reg_device(omh_ofi_registrar(ofi), "cuda:0", -1, &key), -ENOTSUP, "FI_HMEM");
	info.caps = FI_HMEM;
	open_model(0, 8);
	ck_refused(reg_device(omh_ofi_registrar(ofi), "fpga:0", -1, &key), -ENOTSUP, "fpga:0");
	model.reg_error = -FI_ENOMEM;
	ck_refused(reg_device(omh_ofi_registrar(ofi), "ze:0", -1, &key), -ENOSPC, "BAR space");
	model.reg_error = -FI_EINVAL;
	unsetenv("RDMAV_HUGEPAGES_SAFE");
	ck_refused(reg(0, &key), -EINVAL, "RDMAV_HUGEPAGES_SAFE");
	ck_assert_int_eq(model.open, 0);
}
END_TEST

int main(void)
{
	TCase *tests = tcase_create("ofi");

	tcase_add_loop_test(tests, mr_mode_is_honoured, 0, sizeof(modes) / sizeof(*modes));
	tcase_add_loop_test(tests, no_right_is_given_unasked, 0, sizeof(rights) / sizeof(*rights));
	tcase_add_test(tests, short_keys_wrap_round_and_pass_over_those_in_use);
	tcase_add_test(tests, failures_name_their_cause_and_leave_nothing_open);
	tcase_add_loop_test(tests, only_a_thread_safe_domain_consents, 0,
			    sizeof(consents) / sizeof(*consents));
	tcase_add_loop_test(tests,
			    device_memory_names_its_runtime_and_takes_a_dmabuf_where_libfabric_does,
			    0, sizeof(devices) / sizeof(*devices));
	tcase_add_loop_test(tests, a_dmabuf_stays_open_for_a_provider_that_may_use_it_later, 0, 2);
	tcase_add_test(tests, a_device_or_a_huge_page_is_refused_with_its_remedy);
	return run_tests("ofi", tests);
}
