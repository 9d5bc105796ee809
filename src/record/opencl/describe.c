// What each launching call does, read from its arguments, and the names of kernels and devices.
#include <stdio.h>

#include "base/cleanup.h"
#include "record/names.h"
#include "record/opencl/call.h"

enum {
	NAME_BYTES = 256,
	MAX_DEVICES = 256,
};

// A handle can be reused by another kernel, and asking each time costs no more than a cache.
static uint32_t kernel_name(const struct kl_cl_call *call)
{
	__auto_type get = kl_cl_next[call->loader].clGetKernelInfo;
	cl_kernel kernel = call->arguments[1];
	char text[NAME_BYTES];
	size_t size = 0;
	if (get(kernel, CL_KERNEL_FUNCTION_NAME, sizeof(text), text, &size) == CL_SUCCESS &&
	    size <= sizeof(text))
		return kl_name_of(KL_NAME_KERNEL, text, strnlen(text, size));

	get(kernel, CL_KERNEL_FUNCTION_NAME, 0, NULL, &size);
	KL_SCOPED(free) char *longer = calloc(1, size + 1);
	if (!longer || get(kernel, CL_KERNEL_FUNCTION_NAME, size, longer, NULL) != CL_SUCCESS)
		return 0;
	return kl_name_of(KL_NAME_KERNEL, longer, strlen(longer));
}

static void describe_one_item(struct kl_launch_record *launch, uint32_t name)
{
	launch->kind = KL_OP_KIND_KERNEL;
	launch->kernel = name;
	for (size_t i = 0; i < 3; i++)
		launch->shape.kernel.grid[i] = launch->shape.kernel.workgroup[i] = 1;
}

void kl_cl_describe_task(const struct kl_cl_call *call, struct kl_launch_record *launch)
{
	describe_one_item(launch, kernel_name(call));
}

void kl_cl_describe_native_kernel(const struct kl_cl_call *call KL_UNUSED,
				  struct kl_launch_record *launch)
{
	static const char name[] = "(native kernel)";
	describe_one_item(launch, kl_name_of(KL_NAME_KERNEL, name, sizeof(name) - 1));
}

void kl_cl_describe_kernel(const struct kl_cl_call *call, struct kl_launch_record *launch)
{
	describe_one_item(launch, kernel_name(call));
	size_t dimensions = (cl_uint)(uintptr_t)call->arguments[2];
	const size_t *global = call->arguments[4], *local = call->arguments[5];
	for (size_t i = 0; i < 3; i++) {
		if (i < dimensions)
			launch->shape.kernel.grid[i] = global ? global[i] : 0;
		if (i < dimensions || !local)
			launch->shape.kernel.workgroup[i] = local ? (uint32_t)local[i] : 0;
	}
}

static uint64_t region_items(const struct kl_cl_call *call, size_t index)
{
	const size_t *region = call->arguments[index];
	return region[0] * region[1] * region[2];
}

static uint64_t image_bytes(const struct kl_cl_call *call, size_t image, size_t region)
{
	size_t item_bytes = 0;
	kl_cl_next[call->loader].clGetImageInfo(call->arguments[image], CL_IMAGE_ELEMENT_SIZE,
						sizeof(item_bytes), &item_bytes, NULL);
	return item_bytes * region_items(call, region);
}

#define NUMBER(index) ((uintptr_t)call->arguments[index])
#define FLAG(index) ((cl_bool)NUMBER(index) != CL_FALSE)
#define COPY(name, direction, from, to, bytes, blocks)                                             \
	void kl_cl_describe_##name(const struct kl_cl_call *call, struct kl_launch_record *launch) \
	{                                                                                          \
		launch->kind = KL_OP_KIND_##direction;                                             \
		launch->shape.copy.source = NUMBER(from);                                          \
		launch->shape.copy.destination = NUMBER(to);                                       \
		launch->shape.copy.size_bytes = (bytes);                                           \
		launch->shape.copy.is_blocking = (blocks);                                         \
	}

COPY(read_buffer, DEVICE_TO_HOST, 1, 5, NUMBER(4), FLAG(2))
COPY(write_buffer, HOST_TO_DEVICE, 5, 1, NUMBER(4), FLAG(2))
COPY(copy_buffer, DEVICE_TO_DEVICE, 1, 2, NUMBER(5), false)
COPY(read_rect, DEVICE_TO_HOST, 1, 10, region_items(call, 5), FLAG(2))
COPY(write_rect, HOST_TO_DEVICE, 10, 1, region_items(call, 5), FLAG(2))
COPY(copy_rect, DEVICE_TO_DEVICE, 1, 2, region_items(call, 5), false)
COPY(read_image, DEVICE_TO_HOST, 1, 7, image_bytes(call, 1, 4), FLAG(2))
COPY(write_image, HOST_TO_DEVICE, 7, 1, image_bytes(call, 1, 4), FLAG(2))
COPY(copy_image, DEVICE_TO_DEVICE, 1, 2, image_bytes(call, 1, 5), false)
COPY(image_to_buffer, DEVICE_TO_DEVICE, 1, 2, image_bytes(call, 1, 4), false)
COPY(buffer_to_image, DEVICE_TO_DEVICE, 1, 2, image_bytes(call, 2, 5), false)
COPY(copy_shared, COPY, 3, 2, NUMBER(4), FLAG(1))

#define OTHER(name, op_kind)                                                                       \
	void kl_cl_describe_##name(const struct kl_cl_call *call KL_UNUSED,                        \
				   struct kl_launch_record *launch)                                \
	{                                                                                          \
		launch->kind = KL_OP_KIND_##op_kind;                                               \
	}

OTHER(fill, FILL)
OTHER(map, MAP)
OTHER(map_shared, MAP)
OTHER(unmap, UNMAP)
OTHER(migrate, MIGRATE)

// AMD's older query, of cl_amd_device_attribute_query, which knows of no domains.
static bool read_amd_address(const cl_icd_dispatch *next, cl_device_id device,
			     cl_device_pci_bus_info_khr *ret)
{
	enum {
		TOPOLOGY = 0x4037,
		PCIE = 1
	};
	struct {
		cl_uint type;
		cl_uchar unused[17], bus, device, function;
	} topology;
	if (next->clGetDeviceInfo(device, TOPOLOGY, sizeof(topology), &topology, NULL) !=
		    CL_SUCCESS ||
	    topology.type != PCIE)
		return false;
	*ret = (cl_device_pci_bus_info_khr){ 0, topology.bus, topology.device, topology.function };
	return true;
}

// The index tells apart devices of one model, and is the same in every process.
static uint32_t name_device(const cl_icd_dispatch *next, cl_device_id device)
{
	for (cl_device_id parent = device; parent;) {
		device = parent;
		parent = NULL;
		next->clGetDeviceInfo(device, CL_DEVICE_PARENT_DEVICE, sizeof(void *), &parent,
				      NULL);
	}
	char name[NAME_BYTES + 1] = "", platform_name[NAME_BYTES + 1] = "";
	cl_platform_id platform = NULL;
	cl_device_id devices[MAX_DEVICES];
	cl_uint count = 0, index = 0;
	next->clGetDeviceInfo(device, CL_DEVICE_NAME, NAME_BYTES, name, NULL);
	next->clGetDeviceInfo(device, CL_DEVICE_PLATFORM, sizeof(void *), &platform, NULL);
	next->clGetPlatformInfo(platform, CL_PLATFORM_NAME, NAME_BYTES, platform_name, NULL);
	next->clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, MAX_DEVICES, devices, &count);
	while (index < KL_MIN(count, MAX_DEVICES) && devices[index] != device)
		index++;
	cl_device_pci_bus_info_khr bus;
	char address[32] = "";
	if (next->clGetDeviceInfo(device, CL_DEVICE_PCI_BUS_INFO_KHR, sizeof(bus), &bus, NULL) ==
		    CL_SUCCESS ||
	    read_amd_address(next, device, &bus))
		snprintf(address, sizeof(address), "%04x:%02x:%02x.%x", bus.pci_domain, bus.pci_bus,
			 bus.pci_device, bus.pci_function);
	return kl_gpu_device(name, platform_name, address, index);
}

uint32_t kl_cl_device_name(const cl_icd_dispatch *next, cl_device_id device)
{
	static __thread struct {
		cl_device_id device;
		uint32_t name;
	} known[16];
	size_t i = 0;
	while (i < KL_COUNT(known) - 1 && known[i].name && known[i].device != device)
		i++;
	if (!known[i].name || known[i].device != device) {
		known[i].device = device;
		known[i].name = name_device(next, device);
	}
	return known[i].name;
}
