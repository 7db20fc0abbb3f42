/* A model provider, since no software provider asks for every mr_mode. transfer.sh has real ones.
 */
#include <rdma/fi_errno.h>
#include <stdbool.h>

#include "opal_memhooks_ofi.h"
#include "suite.h"

enum {
	PROVIDER_KEY = 7000,
};

static struct {
	uint64_t access, taken_below;
	struct fid *bound;
	bool enabled;
	int open, reg_error, bind_error;
} model;

static struct fi_domain_attr domain_attr;
static struct fi_info info = { .domain_attr = &domain_attr };
static struct fid_ep endpoint;
static struct omh_ofi *ofi;
static char buffer[4096];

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

static struct fid_domain domain = { .mr = &(struct fi_ops_mr){ .reg = model_reg } };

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

int main(void)
{
	TCase *tests = tcase_create("ofi");

	tcase_add_loop_test(tests, mr_mode_is_honoured, 0, sizeof(modes) / sizeof(*modes));
	tcase_add_loop_test(tests, no_right_is_given_unasked, 0, sizeof(rights) / sizeof(*rights));
	tcase_add_test(tests, short_keys_wrap_round_and_pass_over_those_in_use);
	tcase_add_test(tests, failures_name_their_cause_and_leave_nothing_open);
	return run_tests("ofi", tests);
}
