/* Placement by hwloc. The topology is read at the first need, and kept. */
#include "place.h"

#include <errno.h>
#include <hwloc.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>

static hwloc_topology_t topology;

static int load_topology(void)
{
	/* These start graphics runtimes or call X servers, and find no network device. */
	static const char *const unwanted[] = {
		"cuda", "gl", "levelzero", "nvml", "opencl", "rsmi"
	};
	hwloc_topology_t fresh;

	if (hwloc_topology_init(&fresh))
		return omh_set_error(-ENOMEM, "there is no memory for an hwloc topology");
	for (size_t i = 0; i < sizeof(unwanted) / sizeof(*unwanted); i++)
		hwloc_topology_set_components(fresh, HWLOC_TOPOLOGY_COMPONENTS_FLAG_BLACKLIST,
					      unwanted[i]);
	hwloc_topology_set_io_types_filter(fresh, HWLOC_TYPE_FILTER_KEEP_IMPORTANT);
	if (hwloc_topology_load(fresh)) {
		hwloc_topology_destroy(fresh);
		return omh_set_error(-EIO, "hwloc cannot read the topology (check any HWLOC_* "
					   "variables, and try lstopo)");
	}
	topology = fresh;
	return 0;
}

static hwloc_obj_t find_node(unsigned number)
{
	hwloc_obj_t node = hwloc_get_numanode_obj_by_os_index(topology, number);
	char known[64];

	if (node)
		return node;
	hwloc_bitmap_list_snprintf(known, sizeof(known),
				   hwloc_topology_get_topology_nodeset(topology));
	omh_set_error(-ENODEV, "there is no NUMA node %u: this process may use %s", number, known);
	return NULL;
}

/* People also write a port after the name, as in mlx5_0:1. */
static bool is_named(const char *device, const char *name)
{
	size_t length = strlen(device);

	if (strncmp(name, device, length) != 0)
		return false;
	name += length;
	return !*name || (*name == ':' && name[1] && !name[1 + strspn(name + 1, "0123456789")]);
}

static hwloc_obj_t find_device(const char *name)
{
	hwloc_obj_t device = NULL;
	char known[96] = " none";
	size_t used = 0;

	while ((device = hwloc_get_next_osdev(topology, device))) {
		hwloc_obj_osdev_type_t type = device->attr->osdev.type;

		if (!device->name ||
		    (type != HWLOC_OBJ_OSDEV_NETWORK && type != HWLOC_OBJ_OSDEV_OPENFABRICS))
			continue;
		if (is_named(device->name, name))
			return device;
		if (used < sizeof(known))
			used += (size_t)snprintf(known + used, sizeof(known) - used, " %s",
						 device->name);
	}
	omh_set_error(-ENODEV, "there is no network device \"%.40s\": hwloc knows%s", name, known);
	return NULL;
}

/* The first node in the smallest part of the machine that holds the device and a node. */
static hwloc_obj_t nearest_node(hwloc_obj_t device)
{
	for (hwloc_obj_t part = device; part; part = part->parent) {
		hwloc_obj_t node = NULL;

		while ((node = hwloc_get_next_obj_by_type(topology, HWLOC_OBJ_NUMANODE, node)))
			for (hwloc_obj_t above = node; above; above = above->parent)
				if (above == part)
					return node;
	}
	return NULL;
}

int omh_place(void *start, size_t length, const struct omh_guard_attr *attr)
{
	int error = topology ? 0 : load_topology();

	if (error)
		return error;
	hwloc_obj_t node =
		attr->device ? nearest_node(find_device(attr->device)) : find_node(attr->node);

	if (!node)
		return -ENODEV;
	/* Containers deny binding and macOS has none, which cannot matter with one node. */
	if (hwloc_set_area_membind(topology, start, length, node->nodeset, HWLOC_MEMBIND_BIND,
				   HWLOC_MEMBIND_BYNODESET | HWLOC_MEMBIND_STRICT) &&
	    (node->prev_cousin || node->next_cousin))
		return omh_set_error(-errno, "cannot bind a buffer to NUMA node %u: %s",
				     node->os_index, strerror(errno));
	return (int)node->os_index;
}
