/* The network devices, and how far this process is from them. */
#include "config.h"

#include <dlfcn.h>
#include <glob.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#ifdef HAVE_RDMA_FABRIC_H
#include <rdma/fabric.h>
#endif
#ifdef DOCTOR_WITH_HWLOC
#include <hwloc.h>
#endif

#include "checks.h"

#define RDMA_DEVICES "/sys/class/infiniband/"

static void check_port(const char *path)
{
	const char *device = path + strlen(RDMA_DEVICES), *port = strstr(device, "/ports/");
	FILE *file = fopen(path, "re");
	char state[32] = "unknown";

	if (file && fscanf(file, "%*s %31s", state) != 1)
		strcpy(state, "unknown");
	if (file)
		fclose(file);
	bool active = !strcmp(state, "ACTIVE");

	if (port)
		doctor_find("fabric", active ? DOCTOR_OK : DOCTOR_NOTE, NULL, "%.*s port %ld is %s",
			    (int)(port - device), device,
			    strtol(port + strlen("/ports/"), NULL, 10), state);
}

static void check_rdma_devices(void)
{
	glob_t ports = { 0 }, nodes = { 0 };
	bool usable = false;

	glob(RDMA_DEVICES "*/ports/*/state", 0, NULL, &ports);
	glob("/dev/infiniband/uverbs*", 0, NULL, &nodes);
	for (size_t i = 0; i < ports.gl_pathc; i++)
		check_port(ports.gl_pathv[i]);
	for (size_t i = 0; i < nodes.gl_pathc; i++)
		usable |= !access(nodes.gl_pathv[i], R_OK | W_OK);
	if (!ports.gl_pathc)
		doctor_find("fabric", DOCTOR_NOTE, NULL, "there is no verbs device");
	else if (!usable)
		doctor_find("fabric", DOCTOR_WARNING,
			    "Load ib_uverbs, and give the user or the container /dev/infiniband.",
			    "no verbs device can be opened");
	globfree(&ports);
	globfree(&nodes);
}

#ifdef HAVE_RDMA_FABRIC_H
/* Loaded only here, since its providers can take over signals and slow every start. */
static void list_providers(struct doctor_text *answer)
{
	void *library = dlopen("libfabric.so.1", RTLD_NOW);
	__typeof__(fi_getinfo) *get_info = library ? dlsym(library, "fi_getinfo") : NULL;
	struct fi_info *list;

	if (!get_info || get_info(FI_VERSION(1, 9), NULL, NULL, 0, NULL, &list))
		return;
	for (const struct fi_info *info = list; info; info = info->next) {
		const char *name = info->fabric_attr->prov_name;
		const struct fi_info *first = list;

		while (strcmp(first->fabric_attr->prov_name, name) != 0)
			first = first->next;
		/* Those with a semicolon are layered on another. */
		if (first == info && !strchr(name, ';'))
			doctor_append(answer, ", ", name);
	}
}

static void check_libfabric(void)
{
	struct doctor_text providers;

	if (!doctor_ask_child(list_providers, &providers))
		doctor_find("libfabric", DOCTOR_WARNING,
			    "Run fi_info, and leave the faulty provider out with FI_PROVIDER.",
			    "listing its providers crashed or hung");
	else if (*providers.bytes)
		doctor_find("libfabric", DOCTOR_OK, NULL, "providers: %s", providers.bytes);
	else
		doctor_find("libfabric", DOCTOR_NOTE, NULL, "not installed, or no provider works");
}
#else
static void check_libfabric(void)
{
	doctor_find("libfabric", DOCTOR_NOTE, NULL, "not checked: built without libfabric");
}
#endif

void doctor_check_fabrics(void)
{
	check_rdma_devices();
	check_libfabric();
}

#ifdef DOCTOR_WITH_HWLOC
static void check_distances(hwloc_topology_t topology, hwloc_const_cpuset_t ours)
{
	struct doctor_text devices = { "" };
	bool near = false;
	char cpus[128], item[256];

	for (hwloc_obj_t device = NULL; (device = hwloc_get_next_osdev(topology, device));) {
		if (device->attr->osdev.type != HWLOC_OBJ_OSDEV_OPENFABRICS)
			continue;
		hwloc_const_cpuset_t local =
			hwloc_get_non_io_ancestor_obj(topology, device)->cpuset;

		near |= hwloc_bitmap_isincluded(ours, local);
		hwloc_bitmap_list_snprintf(cpus, sizeof(cpus), local);
		snprintf(item, sizeof(item), "%s is near CPUs %s", device->name, cpus);
		doctor_append(&devices, "; ", item);
	}
	hwloc_bitmap_list_snprintf(cpus, sizeof(cpus), ours);
	bool far = *devices.bytes && !near;

	doctor_find("locality", far ? DOCTOR_WARNING : DOCTOR_OK,
		    far ? "Bind each rank near its device, as with mpirun --bind-to numa." : NULL,
		    "NUMA nodes: %d; this process may run on CPUs %s%s%s",
		    hwloc_get_nbobjs_by_type(topology, HWLOC_OBJ_NUMANODE), cpus,
		    *devices.bytes ? "; " : "", devices.bytes);
}

void doctor_check_locality(void)
{
	hwloc_cpuset_t ours = hwloc_bitmap_alloc();
	hwloc_topology_t topology = NULL;

	if (!ours || hwloc_topology_init(&topology) ||
	    hwloc_topology_set_io_types_filter(topology, HWLOC_TYPE_FILTER_KEEP_IMPORTANT) ||
	    hwloc_topology_load(topology) || hwloc_get_cpubind(topology, ours, 0))
		doctor_find("locality", DOCTOR_NOTE, NULL, "hwloc cannot read the topology");
	else
		check_distances(topology, ours);
	if (topology)
		hwloc_topology_destroy(topology);
	hwloc_bitmap_free(ours);
}
#else
void doctor_check_locality(void)
{
	doctor_find("locality", DOCTOR_NOTE, NULL, "not checked: built without hwloc");
}
#endif
