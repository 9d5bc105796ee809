#include "sensors/joules.h"

#include "base/clock.h"
#include "base/text.h"

#define BRIDGED_NS (250 * KL_NS_PER_MS) // A failed reading or two are no gap.
#define FROZEN_NS (2 * KL_NS_PER_S)
#define DERIVED_NS (20 * KL_NS_PER_MS)
#define MAX_WATTS 20000 // A counter that jumps by more has been reset.
#define TOLERANCE 0.2	// Between the counter and the power.

static double seconds(int64_t ns)
{
	return (double)ns / 1e9;
}

// Returns the energy since the last value, or NaN for a gap.
static double add_power(struct kl_joules *joules, int64_t time_ns, double watts)
{
	struct kl_joules_sum *sum = &joules->sums[KL_JOULES_BY_POWER];
	int64_t elapsed_ns = time_ns - sum->last_ns;
	sum->peak_w = fmax(sum->peak_w, watts);
	joules->least_w = sum->last_ns ? fmin(joules->least_w, watts) : watts;
	if (!sum->last_ns || (sum->was_missing && elapsed_ns > BRIDGED_NS))
		return NAN;
	sum->change_count += watts != sum->last_value;
	// The change may have come at either end of the interval.
	joules->step_error_j += fabs(watts - sum->last_value) / 2 * seconds(elapsed_ns);
	return (watts + sum->last_value) / 2 * seconds(elapsed_ns);
}

static void note_change(struct kl_joules *joules, int64_t time_ns, double total_j)
{
	struct kl_joules_sum *sum = &joules->sums[KL_JOULES_BY_COUNTER];
	// How long the first change was in the making is unknown.
	if (!sum->change_count++ || time_ns - joules->derived_ns >= DERIVED_NS) {
		if (sum->change_count > 1) {
			joules->derived_w = (total_j - joules->derived_j) /
					    seconds(time_ns - joules->derived_ns);
			sum->peak_w = fmax(sum->peak_w, joules->derived_w);
		}
		joules->derived_ns = time_ns;
		joules->derived_j = total_j;
	}
	if (sum->last_ns - joules->changed_ns > FROZEN_NS)
		joules->frozen_ns += time_ns - joules->changed_ns;
	joules->changed_ns = time_ns;
}

// A counter goes on counting while it is not read, so it bridges any gap in which it cannot have
// wrapped twice.
static double add_counter(struct kl_joules *joules, int64_t time_ns, double value)
{
	struct kl_joules_sum *sum = &joules->sums[KL_JOULES_BY_COUNTER];
	double change = value - sum->last_value, range = (double)joules->range_uj / 1e6;
	change += change < 0 ? range : 0;
	bool may_have_wrapped =
		range && sum->was_missing && sum->peak_w * seconds(time_ns - sum->last_ns) > range;
	if (!sum->last_ns || change < 0 || may_have_wrapped ||
	    change > MAX_WATTS * seconds(time_ns - joules->changed_ns + KL_NS_PER_S)) {
		joules->changed_ns = joules->derived_ns = time_ns;
		joules->derived_j = sum->joules;
		return NAN;
	}
	if (change > 0)
		note_change(joules, time_ns, sum->joules + change);
	return change;
}

void kl_joules_add(struct kl_joules *joules, const struct kl_gauges *gauges)
{
	int64_t time_ns = gauges->time_ns;
	if (time_ns <= joules->last_ns)
		return;
	double values[] = { gauges->values[KL_GAUGE_ENERGY], kl_gauges_watts(gauges) },
	       added_j[] = { NAN, NAN };
	bool are_in_step = joules->sums[0].last_ns == joules->sums[1].last_ns;
	for (enum kl_joules_way way = 0; way < KL_JOULES_WAY_COUNT; way++) {
		struct kl_joules_sum *sum = &joules->sums[way];
		bool is_valid = values[way] >= 0 &&
				values[way] < (way == KL_JOULES_BY_POWER ? MAX_WATTS : 1e18);
		if (is_valid)
			added_j[way] = (way == KL_JOULES_BY_POWER ? add_power : add_counter)(
				joules, time_ns, values[way]);
		if (!isnan(added_j[way])) {
			sum->joules += added_j[way];
			sum->covered_ns += time_ns - sum->last_ns;
		}
		sum->was_missing = !is_valid;
		sum->last_ns = is_valid ? time_ns : sum->last_ns;
		sum->last_value = is_valid ? values[way] : sum->last_value;
	}
	for (size_t way = 0;
	     are_in_step && !isnan(added_j[0] + added_j[1]) && way < KL_JOULES_WAY_COUNT; way++)
		joules->compared_j[way] += added_j[way];
	double throttled = gauges->values[KL_GAUGE_THROTTLED];
	joules->knows_throttling |= !isnan(throttled);
	if (joules->count++ && throttled > 0 && !isnan(fmax(added_j[0], added_j[1])))
		joules->throttled_ns +=
			fmin(throttled, 100) / 100 * (double)(time_ns - joules->last_ns);
	joules->first_ns = joules->first_ns ?: time_ns;
	joules->last_ns = time_ns;
}

static int64_t frozen_at_end_ns(const struct kl_joules *joules)
{
	int64_t still_ns = joules->sums[KL_JOULES_BY_COUNTER].last_ns - joules->changed_ns;
	return still_ns > FROZEN_NS ? still_ns : 0;
}

static struct kl_joules_verdict by_power(const struct kl_joules *joules, const char *flag)
{
	const struct kl_joules_sum *sum = &joules->sums[KL_JOULES_BY_POWER];
	return (struct kl_joules_verdict){
		true,
		KL_JOULES_BY_POWER,
		"integrated power",
		flag,
		sum->joules,
		joules->step_error_j +
			seconds(joules->window_ns) / 2 * (sum->peak_w - joules->least_w),
		sum->peak_w,
		sum->covered_ns,
		.period_ns =
			KL_MAX(joules->window_ns, sum->covered_ns / KL_MAX(joules->count - 1, 1))
	};
}

// What the counter had not yet shown at either end is at most one period's worth.
static struct kl_joules_verdict by_counter(const struct kl_joules *joules)
{
	const struct kl_joules_sum *sum = &joules->sums[KL_JOULES_BY_COUNTER];
	int64_t covered_ns =
		sum->covered_ns - KL_MIN(frozen_at_end_ns(joules), sum->covered_ns - 1);
	int64_t period_ns = covered_ns / sum->change_count;
	double mean_w = sum->joules / seconds(covered_ns),
	       peak_w = joules->sums[KL_JOULES_BY_POWER].peak_w ?: fmax(sum->peak_w, mean_w);
	// If each reading was new, the counter is quicker than they are, by an unknown factor.
	int64_t lag_ns = sum->change_count + 2 >= joules->count
				 ? KL_MIN(period_ns, 100 * KL_NS_PER_MS)
				 : period_ns;
	bool was_frozen = joules->frozen_ns || frozen_at_end_ns(joules);
	return (struct kl_joules_verdict){ true,
					   KL_JOULES_BY_COUNTER,
					   "counter",
					   was_frozen ? "the counter stood still for a time" : "",
					   sum->joules,
					   seconds(lag_ns) * peak_w,
					   peak_w,
					   covered_ns,
					   .period_ns = period_ns };
}

static struct kl_joules_verdict choose(const struct kl_joules *joules)
{
	const struct kl_joules_sum *counter = &joules->sums[KL_JOULES_BY_COUNTER],
				   *power = &joules->sums[KL_JOULES_BY_POWER];
	// No device runs on nothing, so a sensor that says so is not working.
	bool has_power = power->joules > 0;
	if (!counter->change_count && has_power)
		return by_power(joules, counter->covered_ns > BRIDGED_NS
						? "the energy counter is frozen"
						: "");
	if (!counter->change_count)
		return (struct kl_joules_verdict){
			.method = "unavailable",
			.flag = counter->covered_ns ? "its energy counter did not advance; it may "
						      "be frozen, or the run too short"
						    : "it gave no power or energy; the device may "
						      "be asleep, or a virtual one"
		};
	struct kl_joules_verdict verdict = by_counter(joules);
	if (!has_power)
		return verdict;
	struct kl_joules_verdict other = by_power(
		joules,
		*verdict.flag ? verdict.flag : "the energy counter contradicts the power reading");
	double slack_j = TOLERANCE * joules->compared_j[KL_JOULES_BY_POWER] + other.error_j +
			 fmin(verdict.error_j, seconds(BRIDGED_NS) * verdict.peak_w);
	bool agrees = fabs(joules->compared_j[KL_JOULES_BY_COUNTER] -
			   joules->compared_j[KL_JOULES_BY_POWER]) <= slack_j;
	if (agrees && !*verdict.flag && other.covered_ns > verdict.covered_ns + BRIDGED_NS)
		other.flag = "the energy counter has gaps";
	else if (agrees && !*verdict.flag)
		return verdict;
	return other;
}

struct kl_joules_verdict kl_joules_judge(const struct kl_joules *joules)
{
	struct kl_joules_verdict verdict = choose(joules);
	verdict.gap_ns = joules->last_ns - joules->first_ns - verdict.covered_ns;
	if (verdict.is_known && verdict.covered_ns < 2 * verdict.period_ns)
		verdict.method = "estimate";
	return verdict;
}

void kl_joules_explain(const struct kl_joules_verdict *verdict, struct kl_buffer *out)
{
	kl_buffer_add_text(out, verdict->flag);
	if (!verdict->is_known || !verdict->gap_ns)
		return;
	kl_buffer_add_text(out, *verdict->flag ? "; gaps of " : "gaps of ");
	kl_text_add_duration(out, verdict->gap_ns);
	kl_buffer_add_text(out,
			   ", in which the sensor vanished, stalled or was reset, are left out");
}
