// A meter reads the sensors of one GPU, or of one power domain of a processor. Each source of
// meters has a file of its own.
#ifndef KL_SENSORS_METER_H
#define KL_SENSORS_METER_H

#include <math.h>

#include "base/error.h"
#include "base/vec.h"

enum kl_gauge {
	KL_GAUGE_POWER,
	KL_GAUGE_AVERAGE_POWER,
	KL_GAUGE_ENERGY, // A counter, from any start.
	KL_GAUGE_CLOCK,
	KL_GAUGE_MEMORY_CLOCK,
	KL_GAUGE_VOLTAGE,
	KL_GAUGE_TEMPERATURE, // At the hottest spot that is known.
	KL_GAUGE_EDGE_TEMPERATURE,
	KL_GAUGE_MEMORY_TEMPERATURE,
	KL_GAUGE_BUSY,
	KL_GAUGE_MEMORY_BUSY,
	KL_GAUGE_MEMORY_USED,
	KL_GAUGE_FAN,
	KL_GAUGE_THROTTLED, // The percentage of the time since the last reading.
	KL_GAUGE_COUNT,
};

// Its monitorType in a trace, and its column in a CSV file, which names the unit.
extern const struct kl_gauge_names {
	const char *monitor, *column;
} kl_gauge_names[KL_GAUGE_COUNT];

// NaN for what is unknown. A reading with neither power nor energy marks a gap.
struct kl_gauges {
	int64_t time_ns;
	double values[KL_GAUGE_COUNT];
};

struct kl_gauges kl_gauges_blank(int64_t time_ns);

static inline double kl_gauges_watts(const struct kl_gauges *gauges)
{
	return gauges->values[isnan(gauges->values[KL_GAUGE_POWER]) ? KL_GAUGE_AVERAGE_POWER
								    : KL_GAUGE_POWER];
}

// This is stored in the spool, so it has fixed widths and no pointers.
struct kl_meter_facts {
	char source[16], name[96];
	char address[32];   // On the bus, for a GPU.
	char problem[232];  // Why it cannot be read, and the remedy; or empty.
	int32_t index;	    // Of a GPU, in order of address; -1 for a processor's domain.
	int32_t is_counted; // Otherwise another meter's energy includes its own, or is part of it.
	int64_t range_uj;   // At which the counter wraps; 0 if it never does.
	int64_t window_ns;  // Over which its power is averaged; 0 if that is unknown.
};

// A source's own meter begins with this.
struct kl_meter {
	struct kl_meter_facts facts;
	// Sets the gauges that it can. Those that change slowly are wanted only if `is_full`.
	void (*read)(struct kl_meter *meter, bool is_full, struct kl_gauges *gauges);
	void (*release)(struct kl_meter *meter); // What it holds, but not its memory. May be NULL.
};

struct kl_meters {
	struct kl_meter **items;
	size_t count, capacity;
};

// Finds the machine's meters: the GPUs in order of address, and then the processors. Only a lack of
// memory fails. The caller cleans up, after a failure too.
struct kl_error *kl_meters_find(struct kl_meters *meters);
void kl_meters_cleanup(struct kl_meters *meters);
void kl_meter_destroy(struct kl_meter *meter);

#define KL_NO_METERS                                                                               \
	"this machine has no power sensor that kernlight can read: no AMD GPU, NVIDIA driver or "  \
	"RAPL"

// For the sources: a zeroed meter of this size, already in the list; NULL when out of memory.
void *kl_meters_add(struct kl_meters *meters, size_t size_bytes, const char *source);

struct kl_error *kl_amdgpu_find(struct kl_meters *meters);
struct kl_error *kl_nvml_find(struct kl_meters *meters);
struct kl_error *kl_rapl_find(struct kl_meters *meters);

#endif
