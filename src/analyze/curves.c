#include "analyze/curves.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/clock.h"
#include "base/sort.h"

// One reading, with the sums of both ways.
struct mark {
	struct kl_point points[KL_JOULES_WAY_COUNT];
};

struct loader {
	struct kl_trace *trace;
	struct kl_curves *curves;
	int64_t window_ns[2];
	// Of the sensor that is being read.
	struct kl_joules joules;
	KL_VEC(struct mark) marks;
	double peak_w, top_mhz, throttled_mhz, throttled_weight;
};

static void loader_cleanup(struct loader *loader)
{
	kl_vec_deinit(&loader->marks);
}

static double read_real(const struct kl_cursor *row, int column)
{
	struct kl_value value = kl_cursor_value(row, column);
	return value.type == KL_TYPE_REAL      ? value.real
	       : value.type == KL_TYPE_INTEGER ? (double)value.integer
					       : NAN;
}

static struct kl_error *add_reading(void *state, const struct kl_cursor *row)
{
	struct loader *loader = state;
	struct kl_joules *joules = &loader->joules;
	// The sums take a time of 0 for none.
	int64_t time_ns = kl_cursor_integer(row, 0);
	if (time_ns < 0 || time_ns > INT64_MAX / 8 || time_ns < joules->last_ns)
		return NULL;
	struct kl_gauges gauges = kl_gauges_blank(time_ns + 1);
	double watts = read_real(row, 1), throttled = read_real(row, 3), mhz = read_real(row, 4);
	gauges.values[KL_GAUGE_POWER] = watts;
	gauges.values[KL_GAUGE_ENERGY] = read_real(row, 2);
	gauges.values[KL_GAUGE_THROTTLED] = throttled;
	kl_joules_add(joules, &gauges);
	if (time_ns >= loader->window_ns[0] && time_ns <= loader->window_ns[1]) {
		loader->peak_w = fmax(loader->peak_w, isnan(watts) ? joules->derived_w : watts);
		loader->top_mhz = fmax(loader->top_mhz, mhz);
		loader->throttled_mhz += throttled > 0 && mhz > 0 ? throttled * mhz : 0;
		loader->throttled_weight += throttled > 0 && mhz > 0 ? throttled : 0;
	}
	struct mark mark;
	for (size_t way = 0; way < KL_JOULES_WAY_COUNT; way++)
		mark.points[way] =
			(struct kl_point){ joules->sums[way].last_ns - 1, joules->sums[way].joules,
					   (double)joules->sums[way].covered_ns,
					   joules->throttled_ns };
	return kl_error_unless(kl_vec_push(&loader->marks, mark));
}

static bool is_covered(const struct kl_point *from, const struct kl_point *to)
{
	return to->covered_ns - from->covered_ns >= (double)(to->time_ns - from->time_ns) - 0.5;
}

// A counter that has not changed has not been updated, so such a reading is no point.
static struct kl_error *choose_points(struct kl_curve *curve, const struct loader *loader)
{
	enum kl_joules_way way = curve->verdict.way;
	kl_vec_each (mark, &loader->marks) {
		const struct kl_point *point = &mark->points[way];
		size_t count = curve->points.count;
		struct kl_point *last = count ? &curve->points.items[count - 1] : NULL;
		if (point->time_ns < 0 || (count && point->time_ns == last->time_ns))
			continue;
		if (way == KL_JOULES_BY_COUNTER && count > 1 && last->joules == last[-1].joules &&
		    is_covered(last - 1, point))
			*last = *point;
		else
			KL_TRY(kl_error_unless(kl_vec_push(&curve->points, *point)));
	}
	return NULL;
}

static void cut_to_window(struct kl_curve *curve, const struct loader *loader)
{
	struct kl_joules_verdict *verdict = &curve->verdict;
	int64_t first_ns = loader->joules.first_ns - 1, last_ns = loader->joules.last_ns - 1;
	curve->start_ns = KL_MAX(first_ns, loader->window_ns[0]);
	curve->end_ns = KL_MAX(curve->start_ns, KL_MIN(last_ns, loader->window_ns[1]));
	struct kl_point part = kl_curve_between(curve, curve->start_ns, curve->end_ns);
	curve->throttled_ns = loader->joules.knows_throttling ? part.throttled_ns : NAN;
	if (curve->start_ns == first_ns && curve->end_ns == last_ns)
		return;
	if (part.covered_ns < 1) {
		*verdict = (struct kl_joules_verdict){
			.method = "unavailable", .flag = "it has no readings in the chosen time"
		};
		return;
	}
	verdict->peak_w = fmax(loader->peak_w, part.joules * 1e9 / part.covered_ns);
	verdict->error_j =
		fmin(verdict->error_j, part.joules) +
		verdict->peak_w * fmin((double)verdict->period_ns, part.covered_ns) / 1e9;
	verdict->joules = part.joules;
	verdict->covered_ns = KL_MIN(llround(part.covered_ns), curve->end_ns - curve->start_ns);
	verdict->gap_ns = curve->end_ns - curve->start_ns - verdict->covered_ns;
	verdict->method =
		verdict->covered_ns < 2 * verdict->period_ns ? "estimate" : verdict->method;
}

static const char *keep(struct kl_trace *trace, const struct kl_cursor *row, int column)
{
	return kl_trace_text(trace, kl_trace_intern(trace, row, column)).bytes;
}

static struct kl_error *add_sensor(void *state, const struct kl_cursor *row)
{
	const struct loader *outer = state;
	struct kl_trace *trace = outer->trace;
	KL_SCOPED(loader)
	struct loader loader = {
		trace, .window_ns = { outer->window_ns[0], outer->window_ns[1] },
		.joules = { KL_MAX(kl_cursor_integer(row, 1), 0),
			    KL_MAX(KL_MIN(kl_cursor_integer(row, 2), 60 * KL_NS_PER_S), 0) }
	};
	char sql[160];
	snprintf(sql, sizeof(sql),
		 "SELECT time, watts, joules, throttled, clock_mhz FROM kl_power WHERE sensor_id = "
		 "%" PRId64 " ORDER BY time",
		 kl_cursor_integer(row, 0));
	KL_TRY(kl_trace_each(trace, sql, add_reading, &loader));
	struct kl_curve fresh = { keep(trace, row, 3),
				  keep(trace, row, 4),
				  keep(trace, row, 5),
				  kl_cursor_integer(row, 6),
				  kl_cursor_integer(row, 7),
				  kl_cursor_integer(row, 8),
				  .verdict = kl_joules_judge(&loader.joules),
				  .throttled_ns = NAN,
				  .clock_ratio = loader.throttled_weight
							 ? loader.throttled_mhz /
								   loader.throttled_weight /
								   loader.top_mhz
							 : NAN };
	if (!loader.joules.count)
		fresh.verdict.flag = "the trace has none of its readings, as a part by region or "
				     "process never does";
	KL_TRY(kl_error_unless(kl_vec_push(&outer->curves->all, fresh)));
	struct kl_curve *curve = &kl_vec_last(&outer->curves->all);
	if (!curve->verdict.is_known)
		return NULL;
	KL_TRY(choose_points(curve, &loader));
	cut_to_window(curve, &loader);
	return NULL;
}

static bool is_before(const void *first, const void *second)
{
	const struct kl_curve *a = first, *b = second;
	return a->verdict.is_known != b->verdict.is_known ? a->verdict.is_known
							  : a->is_jobs > b->is_jobs;
}

// A device that only the sensors know has no platform.
#define DEVICE(columns)                                                                            \
	"(SELECT " columns                                                                         \
	" FROM kl_device d WHERE kind = 'gpu' AND d.address = s.address COLLATE NOCASE"            \
	" AND s.host = ifnull((SELECT host FROM kl_clock WHERE node = gpuId / 1000 AND host != "   \
	"''), s.host)"                                                                             \
	" AND (d.address != '' OR d.platform = '') ORDER BY platform = '', gpuId)"
#define BOUND(tag, otherwise)                                                                      \
	"coalesce((SELECT value FROM rocpd_metadata WHERE tag = '" tag "'), " otherwise ")"

struct kl_error *kl_curves_load(struct kl_curves *curves, struct kl_trace *trace)
{
	struct loader loader = { trace, curves };
	KL_TRY(kl_store_integers(
		trace->store,
		"SELECT " BOUND("window_start_ns", "0") ", " BOUND("window_end_ns", "1 << 62"), 2,
		loader.window_ns));
	KL_TRY(kl_trace_each(trace,
			     "SELECT id, range_uj, window_ns, name, address, problem, kind = "
			     "'gpu', " DEVICE("platform != ''") ", " DEVICE(
				     "gpuId") " FROM kl_sensor s WHERE is_counted ORDER BY id",
			     add_sensor, &loader));
	return kl_error_unless(kl_vec_sort(&curves->all, is_before));
}

void kl_curves_cleanup(struct kl_curves *curves)
{
	kl_vec_each (curve, &curves->all)
		kl_vec_deinit(&curve->points);
	kl_vec_deinit(&curves->all);
}

static struct kl_point point_at(const struct kl_curve *curve, int64_t time_ns)
{
	time_ns = KL_MAX(curve->start_ns, KL_MIN(time_ns, curve->end_ns));
	size_t count = kl_vec_count_while(point, &curve->points, point->time_ns <= time_ns);
	if (!count || count == curve->points.count)
		return count ? kl_vec_last(&curve->points) : (struct kl_point){ 0 };
	const struct kl_point *a = &curve->points.items[count - 1], *b = a + 1;
	double share = (double)(time_ns - a->time_ns) / (double)(b->time_ns - a->time_ns);
	return (struct kl_point){ time_ns, a->joules + share * (b->joules - a->joules),
				  a->covered_ns + share * (b->covered_ns - a->covered_ns),
				  a->throttled_ns + share * (b->throttled_ns - a->throttled_ns) };
}

struct kl_point kl_curve_between(const struct kl_curve *curve, int64_t start_ns, int64_t end_ns)
{
	struct kl_point a = point_at(curve, start_ns),
			b = point_at(curve, KL_MAX(start_ns, end_ns));
	return (struct kl_point){ end_ns, b.joules - a.joules, b.covered_ns - a.covered_ns,
				  b.throttled_ns - a.throttled_ns };
}
