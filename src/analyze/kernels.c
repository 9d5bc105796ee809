// Kernels by name. Summing in C takes a fraction of the time of SQL's GROUP BY, which sorts.
#include "analyze/analysis.h"
#include "analyze/ops.h"

struct kernel {
	uint32_t name;
	int64_t calls, total_ns, min_ns, max_ns;
};

struct totals {
	struct kl_trace *trace;
	KL_VEC(struct kernel) kernels;
	struct kl_map number_by_name;
	int64_t all_ns;
};

static void totals_cleanup(struct totals *totals)
{
	kl_vec_deinit(&totals->kernels);
	kl_map_deinit(&totals->number_by_name);
}

static struct kernel *find_kernel(struct totals *totals, uint32_t name)
{
	uint64_t number = kl_map_get(&totals->number_by_name, name);
	if (number)
		return &totals->kernels.items[number - 1];
	if (!kl_vec_push(&totals->kernels, (struct kernel){ .name = name, .min_ns = INT64_MAX }) ||
	    !kl_map_set(&totals->number_by_name, name, totals->kernels.count))
		return NULL;
	return &kl_vec_last(&totals->kernels);
}

static struct kl_error *count_op(void *state, const struct kl_cursor *row)
{
	struct totals *totals = state;
	struct kernel *kernel =
		find_kernel(totals, kl_trace_string(totals->trace, kl_cursor_integer(row, 0)));
	if (!kernel)
		return kl_error_nomem();
	int64_t duration_ns = kl_span_ns(kl_cursor_integer(row, 1), kl_cursor_integer(row, 2));
	kernel->calls++;
	kernel->total_ns = kl_sum_ns(kernel->total_ns, duration_ns);
	kernel->min_ns = KL_MIN(kernel->min_ns, duration_ns);
	kernel->max_ns = KL_MAX(kernel->max_ns, duration_ns);
	totals->all_ns = kl_sum_ns(totals->all_ns, duration_ns);
	return NULL;
}

static int by_total(const void *first, const void *second)
{
	const struct kernel *a = first, *b = second;
	if (a->total_ns == b->total_ns)
		return a->name < b->name ? -1 : 1;
	return a->total_ns > b->total_ns ? -1 : 1;
}

static struct kl_error *compute(struct kl_trace *trace, struct kl_sink *sink)
{
	KL_SCOPED(totals) struct totals totals = { .trace = trace };
	KL_TRY(kl_trace_each(trace,
			     "SELECT description_id, start, \"end\" FROM rocpd_op"
			     " WHERE " KL_OP_IS_KERNEL,
			     count_op, &totals));
	if (totals.kernels.count)
		qsort(totals.kernels.items, totals.kernels.count, sizeof(struct kernel), by_total);
	kl_vec_each (kernel, &totals.kernels)
		KL_TRY(KL_ADD_ROW(sink, kl_trace_text(trace, kernel->name),
				  kl_integer(kernel->calls), kl_integer(kernel->total_ns),
				  kl_integer(kernel->total_ns / kernel->calls),
				  kl_integer(kernel->min_ns), kl_integer(kernel->max_ns),
				  kl_percent(kernel->total_ns, totals.all_ns)));
	return NULL;
}

const struct kl_analysis kl_analysis_kernels = {
	.name = "kernels",
	.summary = "kernels, by total time",
	.columns = { { "name", KL_UNIT_NAME },
		     { "calls", KL_UNIT_COUNT },
		     { "total_ns", KL_UNIT_NS },
		     { "mean_ns", KL_UNIT_NS },
		     { "min_ns", KL_UNIT_NS },
		     { "max_ns", KL_UNIT_NS },
		     { "percent", KL_UNIT_PERCENT }, },
	.layout = "total_ns percent calls mean_ns min_ns max_ns name",
	.reads_any_rpd = true,
	.compute = compute,
};
