#include "analyze/analysis.h"

#include "base/cleanup.h"

static const struct kl_analysis *const analyses[] = {
	&kl_analysis_functions, &kl_analysis_calltree, &kl_analysis_regions, &kl_analysis_calls,
	&kl_analysis_kernels,	&kl_analysis_copies,   &kl_analysis_gpu,     &kl_analysis_launches,
	&kl_analysis_memory,	&kl_analysis_samples,  &kl_analysis_topdown, &kl_analysis_bottomup,
	&kl_analysis_lines,	&kl_analysis_sites,    &kl_analysis_events,  &kl_analysis_health,
};

struct kl_error *kl_analysis_find(const char *name, const struct kl_analysis **ret)
{
	KL_SCOPED(kl_buffer) struct kl_buffer names = { 0 };
	for (size_t i = 0; i < KL_COUNT(analyses); i++) {
		if (!strcmp(name, analyses[i]->name)) {
			*ret = analyses[i];
			return NULL;
		}
		kl_buffer_printf(&names, "%s%s", i ? ", " : "", analyses[i]->name);
	}
	return kl_error_new(KL_ERR_USAGE, "unknown table %s; choose from %s", name,
			    kl_buffer_text(&names));
}

struct kl_error *kl_analysis_has_input(const struct kl_analysis *analysis, struct kl_trace *trace,
				       bool *ret)
{
	if (analysis->need)
		return kl_trace_has_rows(trace, analysis->need->rows, ret);
	*ret = true;
	return NULL;
}

struct kl_error *kl_analysis_run(const struct kl_analysis *analysis, struct kl_trace *trace,
				 struct kl_sink *sink)
{
	bool has_input = false;
	KL_TRY(kl_analysis_has_input(analysis, trace, &has_input));
	if (!has_input)
		return NULL;
	if (analysis->compute)
		return analysis->compute(trace, sink);

	KL_SCOPED(kl_cursor_close) struct kl_cursor *cursor = NULL;
	KL_TRY(kl_trace_query(trace, analysis->sql, &cursor));
	return kl_sink_add_all(sink, cursor);
}

struct kl_error *kl_sink_add_all(struct kl_sink *sink, struct kl_cursor *cursor)
{
	size_t width = kl_cursor_width(cursor);
	KL_SCOPED(free) struct kl_value *row = calloc(width + 1, sizeof(*row));
	if (!row)
		return kl_error_nomem();
	while (kl_cursor_next(cursor)) {
		for (size_t i = 0; i < width; i++)
			row[i] = kl_cursor_value(cursor, (int)i);
		KL_TRY(sink->add(sink, row));
	}
	return kl_cursor_error(cursor);
}
