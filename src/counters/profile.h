// Collects a workload: runs the command once for each pass, and joins what they counted. Nothing in
// the folder is ever removed, and a profile that was cut short goes on where it stopped.
#ifndef KL_COUNTERS_PROFILE_H
#define KL_COUNTERS_PROFILE_H

#include "counters/catalog.h"
#include "counters/filter.h"

struct kl_profile_plan {
	const char *name, *directory; // Without the second, it is workloads/NAME/ARCHITECTURE.
	char *const *command;
	const char *backend; // A name or a path; or NULL to choose one.
	const char *own_program;
	const char *sysinfo, *corrections, *definitions; // Each may be NULL.
	const char *const *choices; // As for kl_catalog_choose. NULL ends them.
	struct kl_catalog_options catalog;
	const struct kl_dispatch_filter *filter;
	int64_t gpu;
	bool joins_by_grid, measures_ceilings, is_for_roofline, is_dry;
	// Called once the folder is ours. It may be NULL.
	struct kl_error *(*begin)(struct kl_log *log, const char *directory);
	// Runs a pass's command to its end, and gives its status as waitpid does.
	struct kl_error *(*run)(char *const *command, char *const *variables, int *ret_status);
};

// With `is_dry`, it only appends the passes to `out`. Otherwise that gets the folder's name.
struct kl_error *kl_profile_run(const struct kl_profile_plan *plan, struct kl_log *log,
				struct kl_buffer *out);

#endif
