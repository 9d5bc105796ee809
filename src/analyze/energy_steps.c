// Energy for each step, and for each unit of a user's counter.
#include "analyze/energy_parts.h"
#include "analyze/steps.h"

static struct kl_error *add_step(const struct kl_energy_part *part, struct kl_value step,
				 int64_t span_ns, double joules, double idle_j)
{
	return KL_ADD_ROW(part->sink, kl_curve_device(part->curve), step, kl_real(joules),
			  part->fit && part->fit->terms[0].is_separable
				  ? kl_real(fmax(fmin(idle_j, joules), 0))
				  : kl_null(),
			  span_ns ? kl_real(joules * 1e9 / (double)span_ns) : kl_null(),
			  kl_integer(span_ns), kl_energy_method(part, span_ns));
}

// The steps of the process that launched the device's first op within any; or of the first process.
static const struct kl_step *choose_steps(const struct kl_energy_part *part,
					  const struct kl_steps *steps)
{
	for (const struct kl_work_op *op = part->fit ? part->fit->device->first : NULL;
	     op && op < part->fit->device->end; op++) {
		const struct kl_step *step = kl_steps_at(
			steps, kl_host_thread(&part->work->host, kl_work_call(part->work, op))->pid,
			INT64_MAX);
		if (step)
			return steps->all.items +
			       kl_vec_count_while(known, &steps->all, known->pid < step->pid);
	}
	return steps->all.items;
}

// A device may be far behind its host, so on one with ops a step begins with its first op.
static int64_t start_of(const struct kl_energy_part *part, const struct kl_step *step)
{
	return part->fit && step->op_count ? step->first_op_ns : step->start_ns;
}

struct walk {
	const struct kl_work_op *next, *end;
	int64_t reached_ns; // The latest end of the ops so far.
};

// The spans come in order of time. An op may reach across their edges.
static double idle_share(struct walk *walk, int64_t start_ns, int64_t end_ns)
{
	int64_t idle_ns = 0;
	for (; walk->next != walk->end && walk->next->start_ns < end_ns; walk->next++) {
		idle_ns += kl_span_ns(KL_MAX(walk->reached_ns, start_ns), walk->next->start_ns);
		walk->reached_ns = KL_MAX(walk->reached_ns, walk->next->end_ns);
	}
	idle_ns += kl_span_ns(KL_MAX(walk->reached_ns, start_ns), end_ns);
	return (double)idle_ns / (double)KL_MAX(end_ns - start_ns, 1);
}

// Each step runs until the next begins.
static struct kl_error *add_steps(const struct kl_energy_part *part)
{
	KL_SCOPED(kl_steps) struct kl_steps steps = { 0 };
	KL_TRY(kl_steps_find(&steps, part->work));
	if (!steps.all.count)
		return NULL;
	const struct kl_curve *curve = part->curve;
	const struct kl_step *first = choose_steps(part, &steps),
			     *end = kl_steps_at(&steps, first->pid, INT64_MAX) + 1;
	struct walk walk = { 0 };
	if (part->fit)
		walk = (struct walk){ part->fit->device->first, part->fit->device->end, INT64_MIN };
	double rest_j = curve->verdict.joules, idle_w = part->fit ? part->fit->terms[0].watts : 0,
	       rest_idle_j = part->fit ? kl_power_term_joules(part->fit->terms) : 0;
	int64_t start_ns = KL_MIN(KL_MAX(start_of(part, first), curve->start_ns), curve->end_ns),
		rest_ns = curve->end_ns - curve->start_ns;
	for (const struct kl_step *step = first; step < end; step++) {
		int64_t end_ns = step + 1 < end ? start_of(part, step + 1)
				 : part->fit && step->op_count
					 ? KL_MAX(step->last_op_ns, step->end_ns)
					 : step->end_ns;
		end_ns = KL_MAX(start_ns, KL_MIN(end_ns, curve->end_ns));
		struct kl_point span = kl_curve_between(curve, start_ns, end_ns);
		double idle_ns = span.covered_ns * idle_share(&walk, start_ns, end_ns);
		KL_TRY(add_step(part, kl_integer(step - first + 1), end_ns - start_ns, span.joules,
				idle_ns * idle_w / 1e9));
		rest_j -= span.joules;
		rest_idle_j -= idle_ns * idle_w / 1e9;
		rest_ns -= end_ns - start_ns;
		start_ns = end_ns;
	}
	return add_step(part, kl_text("[no step]"), rest_ns, fmax(rest_j, 0), rest_idle_j);
}

static struct kl_error *list_steps(struct kl_trace *trace, struct kl_sink *sink)
{
	return kl_energy_each(trace, add_steps, sink);
}

const struct kl_analysis kl_analysis_step_energy = {
	.name = "step_energy",
	.summary = "joules by step",
	.columns = { { "device", KL_UNIT_PLAIN },
		     { "step", KL_UNIT_PLAIN },
		     { "joules", KL_UNIT_JOULES },
		     { "idle_j", KL_UNIT_JOULES },
		     { "mean_w", KL_UNIT_WATTS },
		     { "time_ns", KL_UNIT_NS },
		     { "method", KL_UNIT_PLAIN }, },
	.layout = "device step joules idle_j mean_w time_ns method",
	.need = &kl_need_power,
	.compute = list_steps,
};

// A counter whose values never fall, and do rise, is a running total in its process. In a part of a
// trace, that starts one mean step below its first value.
static const char units[] =
	"SELECT string, total(iif(is_total, high - max(0, low - (high - low) / (count - 1)), sum)),"
	" iif(min(is_total), 'total', 'sum') FROM (SELECT name_id, min(value) AS low, max(value) "
	"AS high,"
	" count(*) AS count, total(value) AS sum, min(rise) >= 0 AND 2 * total(rise > 0) >= "
	"count(*) AS is_total"
	" FROM (SELECT name_id, pid, value, value - lag(value) OVER (PARTITION BY name_id, pid "
	"ORDER BY time)"
	" AS rise FROM kl_counter WHERE value IS NOT NULL) GROUP BY name_id, pid)"
	" JOIN rocpd_string s ON s.id = name_id GROUP BY 1";

static struct kl_error *add_counter(void *state, const struct kl_cursor *row)
{
	const struct kl_energy_part *part = state;
	double count = kl_cursor_value(row, 1).real, joules = part->curve->verdict.joules;
	bool has_units =
		     kl_cursor_value(row, 1).type == KL_TYPE_REAL && count > 0 && isfinite(count),
	     knows_idle = part->fit && part->fit->terms[0].is_separable;
	double idle_j = knows_idle ? kl_power_term_joules(part->fit->terms) : 0;
	return KL_ADD_ROW(part->sink, kl_curve_device(part->curve), kl_cursor_value(row, 0),
			  kl_cursor_value(row, 1), kl_cursor_value(row, 2), kl_real(joules),
			  knows_idle ? kl_real(idle_j) : kl_null(),
			  has_units ? kl_real(joules / count) : kl_null(),
			  has_units && knows_idle ? kl_real((joules - idle_j) / count) : kl_null(),
			  kl_text(part->curve->verdict.method));
}

static struct kl_error *add_counters(const struct kl_energy_part *part)
{
	return kl_trace_each(part->work->trace, units, add_counter, (void *)part);
}

static struct kl_error *list_counters(struct kl_trace *trace, struct kl_sink *sink)
{
	return kl_energy_each(trace, add_counters, sink);
}

const struct kl_analysis kl_analysis_counter_energy = {
	.name = "counter_energy",
	.summary = "joules for each unit of a counter, such as tokens",
	.columns = { { "device", KL_UNIT_PLAIN },
		     { "name", KL_UNIT_NAME },
		     { "units", KL_UNIT_COUNT },
		     { "read_as", KL_UNIT_PLAIN },
		     { "joules", KL_UNIT_JOULES },
		     { "idle_j", KL_UNIT_JOULES },
		     { "joules_per_unit", KL_UNIT_JOULES },
		     { "busy_per_unit", KL_UNIT_JOULES },
		     { "method", KL_UNIT_PLAIN }, },
	.layout = "device joules_per_unit busy_per_unit units read_as joules idle_j method name",
	.need = &kl_need_power,
	.compute = list_counters,
};
