// The offsets are those of struct gpu_metrics_v1_* in the kernel's kgd_pp_interface.h. A field of
// all ones is missing.
#include "sensors/gpu_metrics.h"

#define JOULES_PER_UNIT 0x1p-16

// Of the chip-independent throttle status.
#define POWER_AND_CURRENT_BITS UINT64_C(0x00ff00ff)
#define TEMPERATURE_BITS (UINT64_C(0xffff) << 32)

enum {
	FIRST_REVISION = 3,
	// An idle, cool RX 7600S has a temperature bit set. So a bit counts only under load, and
	// one of those only when the chip is hot.
	MIN_THROTTLED_BUSY = 20,
	MIN_THROTTLED_CELSIUS = 75,
};

// 0 for a field that the revision lacks.
static const struct layout {
	uint16_t size_bytes, energy, status, independent_status, accumulation;
	uint16_t gauges[KL_GAUGE_COUNT]; // Each of 16 bits, in our unit.
} layouts[] = {
#define INSTINCT(clock, memory_clock)                                                              \
	{                                                                                          \
		[KL_GAUGE_TEMPERATURE] = 4, [KL_GAUGE_MEMORY_TEMPERATURE] = 6,                     \
		[KL_GAUGE_POWER] = 10, [KL_GAUGE_BUSY] = 12, [KL_GAUGE_MEMORY_BUSY] = 14,          \
		[KL_GAUGE_CLOCK] = (clock), [KL_GAUGE_MEMORY_CLOCK] = (memory_clock)               \
	}
	{ 120,
	  24,
	  68,
	  112,
	  0,
	  { [KL_GAUGE_EDGE_TEMPERATURE] = 4,
	    [KL_GAUGE_TEMPERATURE] = 6,
	    [KL_GAUGE_MEMORY_TEMPERATURE] = 8,
	    [KL_GAUGE_BUSY] = 16,
	    [KL_GAUGE_MEMORY_BUSY] = 18,
	    [KL_GAUGE_AVERAGE_POWER] = 22,
	    [KL_GAUGE_CLOCK] = 54,
	    [KL_GAUGE_MEMORY_CLOCK] = 58,
	    [KL_GAUGE_FAN] = 72,
	    [KL_GAUGE_VOLTAGE] = 106 } },
	{ 288, 24, 40, 0, 0, INSTINCT(240, 280) },
	{ 360, 88, 104, 0, 0, INSTINCT(312, 352) },
	{ 1664, 16, 0, 0, 32, INSTINCT(264, 304) },
	{ 2208, 24, 0, 0, 40, INSTINCT(296, 336) },
	{ 3872, 24, 0, 0, 40, INSTINCT(296, 336) },
};

static bool read_field(const uint8_t *table, size_t offset, size_t width, uint64_t *ret)
{
	*ret = 0;
	for (size_t i = width; i--;)
		*ret = *ret << 8 | table[offset + i];
	return offset && *ret != UINT64_MAX >> (64 - 8 * width);
}

static double read_residencies(const uint8_t *table, size_t offset, struct kl_residencies *last)
{
	uint64_t accumulation, count;
	if (!read_field(table, offset, 4, &accumulation))
		return NAN;
	uint32_t elapsed = (uint32_t)accumulation - last->accumulation, most = 0;
	if (last->is_known && !elapsed)
		return last->percent;
	for (size_t i = 0; i < KL_GPU_METRICS_RESIDENCIES; i++) {
		if (read_field(table, offset + 4 * (i + 1), 4, &count))
			most = KL_MAX(most, (uint32_t)count - last->counts[i]);
		last->counts[i] = (uint32_t)count;
	}
	last->percent = last->is_known && most <= elapsed ? 100.0 * most / elapsed : NAN;
	last->accumulation = (uint32_t)accumulation;
	last->is_known = true;
	return last->percent;
}

static double read_status(const uint8_t *table, const struct layout *layout, const double *values)
{
	uint64_t status;
	bool is_busy = values[KL_GAUGE_BUSY] >= MIN_THROTTLED_BUSY;
	bool is_hot = fmax(values[KL_GAUGE_TEMPERATURE], values[KL_GAUGE_MEMORY_TEMPERATURE]) >=
		      MIN_THROTTLED_CELSIUS;
	if (read_field(table, layout->independent_status, 8, &status))
		return is_busy && status & (POWER_AND_CURRENT_BITS |
					    (is_hot ? TEMPERATURE_BITS : 0))
			       ? 100
			       : 0;
	if (read_field(table, layout->status, 4, &status))
		return is_busy && status ? 100 : 0;
	return NAN;
}

bool kl_gpu_metrics_decode(const uint8_t *table, size_t length, struct kl_residencies *residencies,
			   struct kl_gauges *gauges)
{
	if (length < 4 || table[2] != 1 || table[3] < FIRST_REVISION ||
	    table[3] >= FIRST_REVISION + KL_COUNT(layouts))
		return false;
	const struct layout *layout = &layouts[table[3] - FIRST_REVISION];
	if (length < layout->size_bytes || (table[0] | table[1] << 8) != layout->size_bytes)
		return false;
	uint64_t value;
	for (size_t gauge = 0; gauge < KL_GAUGE_COUNT; gauge++)
		if (read_field(table, layout->gauges[gauge], 2, &value))
			gauges->values[gauge] = (double)value;
	// Drivers that have no counter leave 0 there, or 32 ones.
	if (read_field(table, layout->energy, 8, &value) && value && value != UINT32_MAX)
		gauges->values[KL_GAUGE_ENERGY] = (double)value * JOULES_PER_UNIT;
	gauges->values[KL_GAUGE_THROTTLED] =
		layout->accumulation ? read_residencies(table, layout->accumulation, residencies)
				     : read_status(table, layout, gauges->values);
	return true;
}
