// The tables that are computed from a trace. docs/reports.md describes their columns.
#ifndef KL_ANALYZE_ANALYSIS_H
#define KL_ANALYZE_ANALYSIS_H

#include "analyze/rows.h"
#include "analyze/trace.h"

enum {
	KL_ANALYSIS_MAX_COLUMNS = 11
};

struct kl_analysis {
	const char *name;
	struct kl_column columns[KL_ANALYSIS_MAX_COLUMNS + 1];
	const char *layout; // The columns for people, in order. Long texts go last.
	bool reads_any_rpd;
	// One of these gives the rows.
	const char *sql;
	struct kl_error *(*compute)(struct kl_trace *trace, struct kl_sink *sink);
};

extern const struct kl_analysis kl_analysis_functions, kl_analysis_calltree, kl_analysis_regions,
	kl_analysis_calls, kl_analysis_kernels, kl_analysis_copies, kl_analysis_gpu,
	kl_analysis_launches, kl_analysis_memory, kl_analysis_health;

struct kl_error *kl_analysis_find(const char *name, const struct kl_analysis **ret);

struct kl_error *kl_analysis_run(const struct kl_analysis *analysis, struct kl_trace *trace,
				 struct kl_sink *sink);

// Passes the remaining rows of a statement to a sink.
struct kl_error *kl_sink_add_all(struct kl_sink *sink, struct kl_cursor *cursor);

#endif
