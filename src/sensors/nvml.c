// NVIDIA's GPUs, through the library that comes with the driver. It is never shut down, as a thread
// may be stuck in it.
#include <dlfcn.h>
#include <fcntl.h>
#include <stdio.h>

#include "base/clock.h"
#include "sensors/meter.h"
#include "sensors/nvml_abi.h"

enum {
	MAX_DESCRIPTORS = 1024
};

#define MEMBER(name, parameters) int(*name) parameters;
static struct {
	KL_NVML_EACH_FUNCTION(MEMBER)
} nvml;

// An old driver lacks some functions, and release 13 has deprecated two that others replace.
#define WORKS(name, ...) (nvml.name && !nvml.name(__VA_ARGS__))

struct gpu {
	struct kl_meter meter;
	void *device;
	struct kl_gauges slow;
};

static double read_instant_power(void *device)
{
	struct kl_nvml_field field = { KL_NVML_FIELD_INSTANT_POWER };
	return WORKS(DeviceGetFieldValues, device, 1, &field) && !field.status &&
			       field.type == KL_NVML_TYPE_UNSIGNED
		       ? field.value / 1e3
		       : NAN;
}

static void read_slow(void *device, double *values)
{
	unsigned number;
	unsigned long long reasons;
	struct kl_nvml_utilization rates;
	struct kl_nvml_memory memory;
	struct kl_nvml_temperature temperature = { KL_NVML_TEMPERATURE_VERSION,
						   KL_NVML_TEMPERATURE_GPU };
	if (WORKS(DeviceGetClockInfo, device, KL_NVML_CLOCK_GRAPHICS, &number))
		values[KL_GAUGE_CLOCK] = number;
	if (WORKS(DeviceGetClockInfo, device, KL_NVML_CLOCK_MEMORY, &number))
		values[KL_GAUGE_MEMORY_CLOCK] = number;
	if (WORKS(DeviceGetTemperatureV, device, &temperature))
		values[KL_GAUGE_TEMPERATURE] = temperature.celsius;
	else if (WORKS(DeviceGetTemperature, device, KL_NVML_TEMPERATURE_GPU, &number))
		values[KL_GAUGE_TEMPERATURE] = number;
	if (WORKS(DeviceGetUtilizationRates, device, &rates)) {
		values[KL_GAUGE_BUSY] = rates.gpu;
		values[KL_GAUGE_MEMORY_BUSY] = rates.memory;
	}
	if (WORKS(DeviceGetMemoryInfo, device, &memory))
		values[KL_GAUGE_MEMORY_USED] = (double)memory.used;
	if (WORKS(DeviceGetCurrentClocksEventReasons, device, &reasons) ||
	    WORKS(DeviceGetCurrentClocksThrottleReasons, device, &reasons))
		values[KL_GAUGE_THROTTLED] = reasons & KL_NVML_THROTTLE_REASONS ? 100 : 0;
}

static void read_gpu(struct kl_meter *meter, bool is_full, struct kl_gauges *gauges)
{
	struct gpu *gpu = (struct gpu *)meter;
	unsigned power_mw;
	unsigned long long energy_mj;
	if (is_full) {
		gpu->slow = kl_gauges_blank(0);
		read_slow(gpu->device, gpu->slow.values);
	}
	memcpy(gauges->values, gpu->slow.values, sizeof(gauges->values));
	gauges->values[KL_GAUGE_POWER] = read_instant_power(gpu->device);
	if (WORKS(DeviceGetPowerUsage, gpu->device, &power_mw))
		gauges->values[KL_GAUGE_AVERAGE_POWER] = power_mw / 1e3;
	if (WORKS(DeviceGetTotalEnergyConsumption, gpu->device, &energy_mj))
		gauges->values[KL_GAUGE_ENERGY] = (double)energy_mj / 1e3;
}

static struct kl_error *add_gpus(struct kl_meters *meters)
{
	unsigned count = 0;
	if (!WORKS(Init_v2) || !WORKS(DeviceGetCount_v2, &count))
		return NULL;
	for (unsigned index = 0; index < count; index++) {
		void *device;
		struct kl_nvml_pci pci;
		// A container may be denied some of the machine's GPUs.
		if (!WORKS(DeviceGetHandleByIndex_v2, index, &device) ||
		    !WORKS(DeviceGetPciInfo_v3, device, &pci))
			continue;
		struct gpu *gpu = kl_meters_add(meters, sizeof(*gpu), "nvml");
		if (!gpu)
			return kl_error_nomem();
		struct kl_meter_facts *facts = &gpu->meter.facts;
		gpu->device = device;
		gpu->meter.read = read_gpu;
		snprintf(facts->address, sizeof(facts->address), "%04x:%02x:%02x.0", pci.domain,
			 pci.bus, pci.device);
		if (!WORKS(DeviceGetName, device, facts->name, sizeof(facts->name) - 1))
			strcpy(facts->name, "NVIDIA GPU");
		// From Ampere on, the usual reading is a mean over a second.
		facts->window_ns = isnan(read_instant_power(device)) ? KL_NS_PER_S : 0;
	}
	return NULL;
}

struct kl_error *kl_nvml_find(struct kl_meters *meters)
{
	void *library = dlopen("libnvidia-ml.so.1", RTLD_LAZY);
	if (!library)
		return NULL;
#define FIND(name, parameters) nvml.name = (__typeof__(nvml.name))dlsym(library, "nvml" #name);
	KL_NVML_EACH_FUNCTION(FIND)
	// The command must not inherit what the library opens.
	bool was_open[MAX_DESCRIPTORS];
	for (int fd = 0; fd < MAX_DESCRIPTORS; fd++)
		was_open[fd] = fcntl(fd, F_GETFD) >= 0;
	struct kl_error *err = add_gpus(meters);
	for (int fd = 0; fd < MAX_DESCRIPTORS; fd++)
		if (!was_open[fd])
			fcntl(fd, F_SETFD, FD_CLOEXEC);
	return err;
}
