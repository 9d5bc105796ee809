// The energy of each device.
#include "analyze/analysis.h"
#include "analyze/curves.h"

struct kl_error *kl_curve_add_row(const struct kl_curve *curve, struct kl_sink *sink)
{
	const struct kl_joules_verdict *verdict = &curve->verdict;
	KL_SCOPED(kl_buffer) struct kl_buffer detail = { 0 };
	if (*curve->problem)
		kl_buffer_add_text(&detail, curve->problem);
	else
		kl_joules_explain(verdict, &detail);
	KL_TRY(kl_error_unless(!detail.failed));
#define KNOWN(value) (verdict->is_known ? (value) : kl_null())
	return KL_ADD_ROW(sink, kl_curve_device(curve), KNOWN(kl_real(verdict->joules)),
			  kl_text(verdict->method), KNOWN(kl_real(verdict->error_j)),
			  KNOWN(kl_real(verdict->joules * 1e9 / (double)verdict->covered_ns)),
			  KNOWN(kl_real(verdict->peak_w)), KNOWN(kl_integer(verdict->covered_ns)),
			  KNOWN(kl_integer(verdict->gap_ns)),
			  isnan(curve->throttled_ns)
				  ? kl_null()
				  : KNOWN(kl_integer(llround(curve->throttled_ns))),
			  kl_text(curve->is_jobs ? "job" : "node"), kl_text(curve->name),
			  kl_text(curve->address), kl_text(kl_buffer_text(&detail)));
}

static struct kl_error *add_unmeasured(struct kl_curve curve, const char *problem,
				       struct kl_sink *sink)
{
	curve.problem = problem;
	curve.verdict.method = "unavailable";
	return kl_curve_add_row(&curve, sink);
}

static struct kl_error *compute(struct kl_trace *trace, struct kl_sink *sink)
{
	KL_SCOPED(kl_curves) struct kl_curves curves = { 0 };
	KL_TRY(kl_curves_load(&curves, trace));
	kl_vec_each (curve, &curves.all)
		KL_TRY(kl_curve_add_row(curve, sink));

	bool has_looked = false, has_rows = curves.all.count;
	KL_TRY(kl_trace_has_rows(trace, "rocpd_metadata WHERE tag = 'sensor_interval_ns'",
				 &has_looked));
	const char *problem = curves.all.count ? "no sensor has its address on the bus"
			      : has_looked     ? KL_NO_METERS
					       : "sensors were not recorded; use `kernlight run`, "
						 "without --sensor-interval 0";
	KL_SCOPED(kl_cursor_close) struct kl_cursor *device = NULL;
	KL_TRY(kl_trace_query(trace,
			      "SELECT gpuId, name, address FROM kl_device WHERE (platform != '' OR "
			      "NOT EXISTS (SELECT 1 FROM kl_sensor))"
			      " AND (address = '' OR address COLLATE NOCASE NOT IN (SELECT address "
			      "FROM kl_sensor)) ORDER BY 1",
			      &device));
	for (; kl_cursor_next(device); has_rows = true)
		KL_TRY(add_unmeasured((struct kl_curve){ kl_cursor_text(device, 1),
							 kl_cursor_text(device, 2), NULL, true,
							 true, kl_cursor_integer(device, 0) },
				      problem, sink));
	KL_TRY(kl_cursor_error(device));
	return has_rows ? NULL : add_unmeasured((struct kl_curve){ "none", "" }, problem, sink);
}

const struct kl_analysis kl_analysis_energy = {
	.name = "energy",
	.summary = "joules and power of each device",
	.columns = { { "device", KL_UNIT_PLAIN },
		     { "joules", KL_UNIT_JOULES },
		     { "method", KL_UNIT_PLAIN },
		     { "error_j", KL_UNIT_JOULES },
		     { "mean_w", KL_UNIT_WATTS },
		     { "peak_w", KL_UNIT_WATTS },
		     { "total_ns", KL_UNIT_NS },
		     { "gap_ns", KL_UNIT_NS },
		     { "throttled_ns", KL_UNIT_NS },
		     { "scope", KL_UNIT_PLAIN },
		     { "name", KL_UNIT_NAME },
		     { "address", KL_UNIT_PLAIN },
		     { "detail", KL_UNIT_PROSE }, },
	.layout = "device joules error_j mean_w peak_w throttled_ns method scope name detail",
	.compute = compute,
};
