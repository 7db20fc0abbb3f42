/* Which node is chosen, on made-up machines, and the real binding on this one. */
#include <errno.h>
#include <hwloc.h>
#include <stdio.h>
#include <stdlib.h>

#include "info.h"

enum {
	LENGTH = 100000
};

static int place(const char *device, unsigned node, void **buffer)
{
	struct omh_guard_attr attr = {
		.size = sizeof(attr),
		.device = device,
		.flags = device ? 0 : OMH_GUARD_ON_NODE,
		.node = node,
	};

	return omh_guard_alloc(LENGTH, &attr, buffer);
}

static const struct {
	const char *topology, *device;
	unsigned node;
	int chosen;
	const char *cause;
} rows[] = {
	{ "pack:2 numa:2 pu:2", NULL, 0, 0, NULL },
	{ "pack:2 numa:2 pu:2", NULL, 3, 3, NULL },
	{ "pack:2 numa:2 pu:2", NULL, 4, -1, "no NUMA node 4: this process may use 0-3" },
	{ "pack:2 numa:2 pu:2", NULL, -1u, -1, "no NUMA node" },
	{ "pack:2 numa:2 pu:2", "eth0", 0, -1, "\"eth0\": hwloc knows none" },
	/* The system's numbers, not hwloc's own. */
	{ "numa:2(indexes=8,0) pu:1", NULL, 8, 8, NULL },
	{ "numa:2(indexes=8,0) pu:1", NULL, 1, -1, "may use 0,8" },
	/* In cluster-node.xml node 0 serves the whole machine, 1 the package of eth0, and 2 and 3
	 * the dies of the package of mlx5_1. mlx5_0 and ib0 are on the second die. */
	{ NULL, "eth0", 0, 1, NULL },
	{ NULL, "mlx5_0", 0, 3, NULL },
	{ NULL, "mlx5_0:1", 0, 3, NULL },
	{ NULL, "ib0", 0, 3, NULL },
	{ NULL, "mlx5_1", 0, 2, NULL },
	{ NULL, NULL, 0, 0, NULL },
	{ NULL, "mlx5_10", 0, -1, "hwloc knows eth0 ib0 mlx5_0 mlx5_1" },
	{ NULL, "mlx5_0:", 0, -1, "no network device" },
	{ NULL, "mlx5", 0, -1, "no network device" },
	{ NULL, "", 0, -1, "no network device" },
	{ NULL, "%s%n", 0, -1, "\"%s%n\"" },
	{ NULL, "nvme0n1", 0, -1, "no network device" },
};

START_TEST(the_right_node_is_chosen)
{
	void *buffer;

	if (rows[_i].topology)
		setenv("HWLOC_SYNTHETIC", rows[_i].topology, 1);
	else
		setenv("HWLOC_XMLFILE", XML_TOPOLOGY, 1);
	int result = place(rows[_i].device, rows[_i].node, &buffer);

	if (rows[_i].cause) {
		ck_refused(result, -ENODEV, rows[_i].cause);
		return;
	}
	ck_assert_msg(!result, "%s", omh_last_error());
	ck_assert_int_eq(info_of(buffer).node, rows[_i].chosen);
	ck_assert_int_eq(omh_guard_free(buffer), 0);
}
END_TEST

/* hwloc is told that this machine has a node that its kernel has not. */
START_TEST(a_refused_binding_is_an_error)
{
	void *buffer;

	setenv("HWLOC_SYNTHETIC", "numa:2(indexes=0,1000) pu:1", 1);
	setenv("HWLOC_THISSYSTEM", "1", 1);
	ck_assert_int_lt(place(NULL, 1000, &buffer), 0);
	ck_assert(strstr(omh_last_error(), "cannot bind a buffer to NUMA node 1000"));
}
END_TEST

static hwloc_topology_t machine;

static void expect_bound(void *buffer)
{
	hwloc_bitmap_t nodes = hwloc_bitmap_alloc();
	hwloc_membind_policy_t policy;

	ck_assert(!hwloc_get_area_membind(machine, buffer, LENGTH, nodes, &policy,
					  HWLOC_MEMBIND_BYNODESET));
	ck_assert_int_eq(policy, HWLOC_MEMBIND_BIND);
	ck_assert_int_eq(hwloc_bitmap_weight(nodes), 1);
	ck_assert_int_eq(hwloc_bitmap_first(nodes), info_of(buffer).node);
	ck_assert_int_eq(omh_guard_free(buffer), 0);
	hwloc_bitmap_free(nodes);
}

START_TEST(the_kernel_holds_the_binding)
{
	hwloc_obj_t object = NULL;
	void *buffer;

	while ((object = hwloc_get_next_obj_by_type(machine, HWLOC_OBJ_NUMANODE, object))) {
		ck_assert_int_eq(place(NULL, object->os_index, &buffer), 0);
		ck_assert_int_eq(info_of(buffer).node, object->os_index);
		expect_bound(buffer);
		printf("bound to node %u\n", object->os_index);
	}
	while ((object = hwloc_get_next_osdev(machine, object))) {
		if (object->attr->osdev.type != HWLOC_OBJ_OSDEV_NETWORK)
			continue;
		ck_assert_int_eq(place(object->name, 0, &buffer), 0);
		ck_assert(
			hwloc_bitmap_isset(hwloc_get_non_io_ancestor_obj(machine, object)->nodeset,
					   info_of(buffer).node));
		expect_bound(buffer);
		printf("bound near %s\n", object->name);
	}
}
END_TEST

int main(void)
{
	TCase *tests = tcase_create("placement");

	tcase_add_loop_test(tests, the_right_node_is_chosen, 0, sizeof(rows) / sizeof(*rows));
	tcase_add_test(tests, a_refused_binding_is_an_error);
	setenv("HWLOC_COMPONENTS", "-gl,-opencl", 1);
	if (hwloc_topology_init(&machine) ||
	    hwloc_topology_set_io_types_filter(machine, HWLOC_TYPE_FILTER_KEEP_IMPORTANT) ||
	    hwloc_topology_load(machine))
		return 1;
	unsetenv("HWLOC_COMPONENTS");
	if (hwloc_alloc_membind(machine, 1, hwloc_topology_get_topology_nodeset(machine),
				HWLOC_MEMBIND_BIND, HWLOC_MEMBIND_BYNODESET | HWLOC_MEMBIND_STRICT))
		tcase_add_test(tests, the_kernel_holds_the_binding);
	else
		printf("SKIP: the_kernel_holds_the_binding: %s\n", strerror(errno));
	return run_tests("guard", tests);
}
