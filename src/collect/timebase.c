#include "collect/timebase.h"

// Samples thin out as a run goes on, from one in 2 ms to one a second.
#define MIN_SPACING_NS (2 * KL_NS_PER_MS)
#define MAX_SPACING_NS KL_NS_PER_S

bool kl_timebase_add(struct kl_timebase *timebase, struct kl_clock_pair sample, bool is_last)
{
	if (timebase->samples.count) {
		struct kl_clock_pair last = kl_vec_last(&timebase->samples);
		int64_t spacing_ns = (sample.ns - timebase->samples.items[0].ns) / 1000;
		spacing_ns =
			is_last ? 1 : KL_MIN(KL_MAX(spacing_ns, MIN_SPACING_NS), MAX_SPACING_NS);
		if (sample.ticks <= last.ticks || sample.ns - last.ns < spacing_ns)
			return true;
	}
	timebase->error_ns = KL_MAX(timebase->error_ns, sample.error_ns);
	return kl_vec_push(&timebase->samples, sample);
}

int64_t kl_timebase_convert_slowly(struct kl_timebase *timebase, uint64_t ticks)
{
	const struct kl_clock_pair *low = timebase->samples.items;
	const struct kl_clock_pair *high = &kl_vec_last(&timebase->samples);
	if (ticks <= low->ticks)
		return low->ns;
	if (ticks >= high->ticks)
		return high->ns;
	while (high - low > 1) {
		const struct kl_clock_pair *middle = low + (high - low) / 2;
		*(middle->ticks <= ticks ? &low : &high) = middle;
	}
	timebase->first_ticks = low->ticks;
	timebase->first_ns = low->ns;
	timebase->span_ticks = high->ticks - low->ticks;
	timebase->slope =
		(uint64_t)(((unsigned __int128)(high->ns - low->ns) << 32) / timebase->span_ticks);
	return kl_timebase_convert(timebase, ticks);
}

int64_t kl_timebase_duration(const struct kl_timebase *timebase, uint64_t ticks)
{
	const struct kl_clock_pair *first = timebase->samples.items;
	const struct kl_clock_pair *last = &kl_vec_last(&timebase->samples);
	if (first == last)
		return 0;
	return (int64_t)((unsigned __int128)ticks * (uint64_t)(last->ns - first->ns) /
			 (last->ticks - first->ticks));
}
