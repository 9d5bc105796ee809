// Each sensor's energy as a function of time. Domains that others include are left out, so each
// joule counts once.
#ifndef KL_ANALYZE_CURVES_H
#define KL_ANALYZE_CURVES_H

#include "analyze/rows.h"
#include "analyze/trace.h"
#include "sensors/joules.h"

// The sums so far. They run straight from one point to the next.
struct kl_point {
	int64_t time_ns;
	double joules, covered_ns, throttled_ns;
};

struct kl_curve {
	const char *name, *address, *problem;
	bool is_gpu, is_jobs;		  // The second if the recorded program used it.
	int64_t device;			  // A GPU's gpuId.
	int64_t start_ns, end_ns;	  // Of the readings, within the chosen window.
	struct kl_joules_verdict verdict; // For that time.
	double throttled_ns;		  // NaN if the sensor cannot tell.
	double clock_ratio; // Of the mean while throttled to the highest; NaN if unknown.
	KL_VEC(struct kl_point) points;
};

struct kl_curves {
	KL_VEC(struct kl_curve)
	all; // The job's GPUs first, and those that could be read before others.
};

// The caller cleans up, after a failure too. The texts last as long as the trace.
struct kl_error *kl_curves_load(struct kl_curves *curves, struct kl_trace *trace);
void kl_curves_cleanup(struct kl_curves *curves);

// The growth of the sums from one time to another, within the curve's own.
struct kl_point kl_curve_between(const struct kl_curve *curve, int64_t start_ns, int64_t end_ns);

// A GPU's number, or the name of a processor's domain.
static inline struct kl_value kl_curve_device(const struct kl_curve *curve)
{
	return curve->is_gpu ? kl_integer(curve->device) : kl_text(curve->name);
}

// Gives the sink the curve's row of the table `energy`. It needs no points.
struct kl_error *kl_curve_add_row(const struct kl_curve *curve, struct kl_sink *sink);

#endif
