// Compares two traces. docs/analysis.md has the method.
#ifndef KL_ANALYZE_DIFF_H
#define KL_ANALYZE_DIFF_H

#include "analyze/rows.h"
#include "analyze/trace.h"

enum kl_aspect {
	KL_ASPECT_TOTAL,
	KL_ASPECT_CATEGORY,
	KL_ASPECT_KERNEL,
	KL_ASPECT_OPERATOR,
	KL_ASPECT_REGION,
	KL_ASPECT_FUNCTION,
	KL_ASPECT_ENERGY, // Its items have microjoules in place of nanoseconds.
	KL_ASPECT_COUNT,
};

extern const char *const kl_aspects[KL_ASPECT_COUNT];

#define KL_DIFF_KERNEL_TIME "kernel time"
#define KL_DIFF_NODE "the whole node"
#define KL_DIFF_USUAL_NOISE_PERCENT 2

enum {
	KL_DIFF_BATCHES = 8
};

// What one trace has of an item.
struct kl_diff_side {
	int64_t calls, total_ns, self_ns;
	double error; // Of an energy.
	// The calls on the timeline, and their times in consecutive batches.
	int64_t timed_count, batched_count;
	double batch_ns[KL_DIFF_BATCHES], batch_counts[KL_DIFF_BATCHES];
};

struct kl_diff_item {
	enum kl_aspect aspect;
	const char *name, *file; // The end of a function's path.
	bool is_librarys, is_on_device;
	struct kl_diff_side sides[2];
	// Set by kl_diff_judge:
	int64_t change_ns, noise_ns;
	bool is_changed, is_unsure; // The second is a large change within larger noise.
};

// It starts zeroed, but for the aspects.
struct kl_diff {
	unsigned aspects; // A bit for each that is wanted.
	struct kl_strings keys;
	KL_VEC(struct kl_diff_item) items;
	int64_t kernel_ns, run_ns; // Of the first trace.
	double host_percent;	   // The larger growth, of the run and of its mean step.
};

// Side 0 is the old trace, and 1 the new. The trace is not needed afterwards.
struct kl_error *kl_diff_add(struct kl_diff *diff, struct kl_trace *trace, int side);

// Finds each item's change and noise, which is at least this percentage. Keeps those with a wanted
// aspect and name, in order of aspect, with the largest change that is not noise first.
struct kl_error *kl_diff_judge(struct kl_diff *diff, double min_noise_percent, const char *name);

// Whether the item is slower by more than the percentage, by more than noise, and by enough to
// matter to the whole.
bool kl_diff_is_regression(const struct kl_diff *diff, const struct kl_diff_item *item,
			   double percent);

// By how much the new items on the device take longer than those that are gone, if that is a
// regression; or else 0.
int64_t kl_diff_replacement_ns(const struct kl_diff *diff, enum kl_aspect aspect, double percent);

extern const struct kl_column kl_diff_columns[];
struct kl_error *kl_diff_add_row(const struct kl_diff_item *item, struct kl_sink *sink);

void kl_diff_cleanup(struct kl_diff *diff);

#endif
