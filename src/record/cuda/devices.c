// A process numbers its devices by CUDA_VISIBLE_DEVICES. The trace numbers them by their order on
// the bus, as nvidia-smi does.
#include <ctype.h>
#include <string.h>

#include "base/cleanup.h"
#include "record/cuda/cuda.h"
#include "record/vendors.h"

#define PLATFORM "CUDA"

enum {
	MAX_DEVICES = 256
};

static struct {
	int (*get_count)(int *ret);
	int (*get)(int *ret, int number);
	int (*get_name)(char *ret, int size, int device);
	int (*get_address)(char *ret, int size, int device);
} driver;

static _Atomic uint32_t names[MAX_DEVICES];
static _Atomic bool are_wanted, are_known;

void kl_cuda_find_driver(void)
{
	void *library = kl_vendors_open("libcuda.so");
	if (!library)
		return;
	driver.get_count =
		(__typeof__(driver.get_count))kl_vendors_symbol(library, "cuDeviceGetCount");
	driver.get = (__typeof__(driver.get))kl_vendors_symbol(library, "cuDeviceGet");
	driver.get_name =
		(__typeof__(driver.get_name))kl_vendors_symbol(library, "cuDeviceGetName");
	driver.get_address =
		(__typeof__(driver.get_address))kl_vendors_symbol(library, "cuDeviceGetPCIBusId");
}

// The driver has a directory for each GPU, named by its address.
static uint32_t find_index(const char *address, int number)
{
	KL_SCOPED(closedir) DIR *directory = opendir("/proc/driver/nvidia/gpus");
	uint32_t before = 0;
	bool is_listed = false;
	for (const struct dirent *entry; directory && (entry = readdir(directory));) {
		int order = *entry->d_name == '.' ? 1 : strcasecmp(entry->d_name, address);
		before += order < 0;
		is_listed |= !order;
	}
	return is_listed ? before : (uint32_t)number;
}

static void identify(int number)
{
	char name[256] = "", address[32] = "";
	int device;
	if (driver.get(&device, number) || driver.get_name(name, sizeof(name) - 1, device) ||
	    driver.get_address(address, sizeof(address) - 1, device))
		return;
	for (char *letter = address; *letter; letter++)
		*letter = (char)tolower((unsigned char)*letter);
	names[number] = kl_gpu_device(name, PLATFORM, address, find_index(address, number));
}

void kl_cuda_identify_devices(void)
{
	int count = 0;
	if (!are_wanted || are_known)
		return;
	if (driver.get_count && driver.get && driver.get_name && driver.get_address &&
	    !driver.get_count(&count))
		for (int number = 0; number < KL_MIN(count, MAX_DEVICES); number++)
			identify(number);
	are_known = true;
}

void kl_cuda_require_devices(void)
{
	static _Atomic bool has_waited;
	if (kl_likely(are_known || has_waited))
		return;
	are_wanted = true;
	kl_flusher_hurry(&kl_cuda_flusher);
	has_waited = true;
}

uint32_t kl_cuda_name_device(int number)
{
	if (number < 0 || number >= MAX_DEVICES)
		return 0;
	uint32_t none = 0;
	if (!names[number])
		atomic_compare_exchange_strong(
			&names[number], &none,
			kl_gpu_device("NVIDIA GPU", PLATFORM, "", (uint32_t)number));
	return names[number];
}
