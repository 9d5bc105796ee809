// The power that a GPU draws while each of its kernels runs, fitted to its energy over many short
// spans. docs/energy.md has the method.
#ifndef KL_ANALYZE_POWER_FIT_H
#define KL_ANALYZE_POWER_FIT_H

#include "analyze/curves.h"
#include "analyze/least_squares.h"
#include "analyze/work.h"

// The first is idleness. If there are more names than unknowns, the last is the briefest together.
struct kl_power_term {
	uint32_t name; // A text; 0 for those two.
	double time_ns, watts;
	double margin_w; // Half of a 95% interval.
	bool is_separable;
	size_t likest; // Another term.
};

struct kl_power_fit {
	const struct kl_curve *curve;
	const struct kl_work_device *device;
	size_t count;
	struct kl_power_term terms[KL_MAX_UNKNOWNS];
	struct kl_map term_by_name;
	double unplaced_j; // What was measured beside the sensor's gaps. The rest is the terms'.
	size_t slice_count;
	double slice_ns;
	// The sums, before each slice, of the part of its time that counts for an op in it.
	double *shares;
};

// The device of the work that the curve measures, if that ran anything and has readings; or NULL.
const struct kl_work_device *kl_power_fit_device(const struct kl_curve *curve,
						 const struct kl_work *work);

// The caller cleans up, after a failure too.
struct kl_error *kl_power_fit_run(struct kl_power_fit *fit, const struct kl_curve *curve,
				  const struct kl_work_device *device);
void kl_power_fit_cleanup(struct kl_power_fit *fit);

static inline const struct kl_power_term *kl_power_fit_term(const struct kl_power_fit *fit,
							    uint32_t name)
{
	return &fit->terms[kl_map_get(&fit->term_by_name, name) ?: fit->count - 1];
}

// An op's time, less what it shares with others beside it, and what lies outside the readings.
double kl_power_fit_time_ns(const struct kl_power_fit *fit, const struct kl_work_op *op);

static inline double kl_power_term_joules(const struct kl_power_term *term)
{
	return term->watts * term->time_ns / 1e9;
}

#endif
