// The findings of the sensors.
#include <stdio.h>

#include "analyze/findings.h"
#include "analyze/power_fit.h"

static struct kl_error *add(struct kl_tallies *findings, struct kl_key key, int64_t ns,
			    double percent, double detail)
{
	struct kl_tally *finding = kl_tallies_add(findings, key, ns);
	if (finding)
		memcpy(finding->notes,
		       (int64_t[]){ 0, llround(percent), llround(fmin(detail, 0x1p62)), key.b, 0 },
		       sizeof(finding->notes));
	return kl_error_unless(finding);
}

// The time to recover from throttling is what the lower clock cost. Idle time has its own findings.
static struct kl_error *study(struct kl_tallies *findings, const struct kl_work *work,
			      const struct kl_curve *curve, const struct kl_work_device *device)
{
	char text[32];
	snprintf(text, sizeof(text), "Device %jd", (intmax_t)device->id);
	uint32_t name = kl_trace_keep(work->trace, kl_text(text));
	double throttled_ns = kl_curve_between(curve, work->start_ns, work->end_ns).throttled_ns,
	       fall = isnan(curve->clock_ratio) ? 0 : 1 - curve->clock_ratio;
	double busy_ns = (double)kl_span_ns(device->activity_ns[KL_ACTIVITY_IDLE], work->window_ns);
	KL_TRY(add(findings, (struct kl_key){ KL_RULE_THROTTLING, name },
		   llround(fmin(throttled_ns, busy_ns) * fall),
		   100 * throttled_ns / (double)KL_MAX(work->window_ns, 1), 100 * fall));

	KL_SCOPED(kl_power_fit) struct kl_power_fit fit = { 0 };
	KL_TRY(kl_power_fit_run(&fit, curve, device));
	double idle_j = kl_power_term_joules(fit.terms);
	if (!fit.terms[0].is_separable)
		return NULL;
	return add(findings, (struct kl_key){ KL_RULE_IDLE_ENERGY, name }, 0,
		   100 * idle_j / curve->verdict.joules, idle_j * 1e3);
}

struct kl_error *kl_findings_add_energy(struct kl_tallies *findings, const struct kl_work *work)
{
	KL_SCOPED(kl_curves) struct kl_curves curves = { 0 };
	KL_TRY(kl_curves_load(&curves, work->trace));
	kl_vec_each (curve, &curves.all) {
		const struct kl_work_device *device = kl_power_fit_device(curve, work);
		if (device)
			KL_TRY(study(findings, work, curve, device));
	}
	return NULL;
}
