// The binary table in which amdgpu gives all of a GPU's sensors at once.
#ifndef KL_SENSORS_GPU_METRICS_H
#define KL_SENSORS_GPU_METRICS_H

#include "sensors/meter.h"

enum {
	KL_GPU_METRICS_MAX_BYTES = 4096,
	KL_GPU_METRICS_RESIDENCIES = 5,
};

// From 1.6 on, throttling is the change in some counters. A zeroed one has seen no table.
struct kl_residencies {
	uint32_t accumulation, counts[KL_GPU_METRICS_RESIDENCIES];
	bool is_known;
	double percent;
};

// Sets the gauges that the table has. False if it is cut short, or not of revision 1.3 to 1.8.
bool kl_gpu_metrics_decode(const uint8_t *table, size_t length, struct kl_residencies *residencies,
			   struct kl_gauges *gauges);

#endif
