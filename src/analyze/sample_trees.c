// Samples as trees: from the roots down to their callees, and from where the time was spent up to
// its callers.
#include "analyze/analysis.h"
#include "analyze/stacks.h"

// A whole bottom-up tree can have a node for each frame of each stack. With these bounds it has at
// most one for each stack, and MAX_LEVELS * SMALLEST_SHARE more.
enum {
	MAX_LEVELS = 64,
	SMALLEST_SHARE = 10000, // Callers are shown for a row with over one part in this many.
};

static struct kl_error *compute_topdown(struct kl_trace *trace, struct kl_sink *sink)
{
	KL_SCOPED(kl_stacks) struct kl_stacks stacks = { 0 };
	KL_TRY(kl_stacks_load_totals(&stacks, trace, KL_STACKS_BY_FUNCTION));
	const struct kl_profile *profile = &stacks.profile;
	int64_t depth = -1;
	for (uint32_t at = 0; (at = kl_profile_next(profile, at, &depth));) {
		const struct kl_branch *node = &profile->nodes.items[at];
		struct kl_function function = kl_profile_function(profile, node->function);
		KL_TRY(KL_ADD_ROW(sink, kl_trace_text(trace, function.name), kl_integer(depth),
				  kl_integer(node->self.samples), kl_integer(node->total.samples),
				  kl_integer(node->self.ns), kl_integer(node->total.ns),
				  kl_percent(node->total.ns, profile->nodes.items[0].total.ns),
				  KL_FUNCTION_VALUES(trace, function)));
	}
	return NULL;
}

// One stack, on its way from its innermost frame to its root.
struct climb {
	uint32_t next;	  // In the top-down tree.
	uint32_t reached; // In the bottom-up tree.
	struct kl_weight weight;
};

// All stacks take a step together, so that the total of a node is known before it gets children.
static struct kl_error *invert(const struct kl_profile *down, struct kl_profile *up)
{
	const struct kl_branch *nodes = down->nodes.items;
	KL_SCOPED(kl_vec) KL_VEC(struct climb) climbs = { 0 };
	for (uint32_t at = 1; at < down->nodes.count; at++)
		if (!kl_weight_is_zero(nodes[at].self) &&
		    !kl_vec_push(&climbs, (struct climb){ at, 0, nodes[at].self }))
			return kl_error_nomem();

	int64_t least_ns = nodes[0].total.ns / SMALLEST_SHARE;
	for (size_t level = 1; climbs.count; level++) {
		kl_vec_each (climb, &climbs) {
			const struct kl_branch *node = &nodes[climb->next];
			climb->reached =
				kl_profile_child(up, climb->reached, node->function, false);
			climb->next = node->parent;
			kl_weight_add(&up->nodes.items[climb->reached].total, climb->weight);
		}
		size_t kept = 0;
		kl_vec_each (climb, &climbs) {
			struct kl_branch *reached = &up->nodes.items[climb->reached];
			if (climb->next && level < MAX_LEVELS && reached->total.ns > least_ns)
				climbs.items[kept++] = *climb;
			else
				kl_weight_add(&reached->self, climb->weight);
		}
		climbs.count = kept;
	}
	return kl_profile_finish(up);
}

static struct kl_error *compute_bottomup(struct kl_trace *trace, struct kl_sink *sink)
{
	KL_SCOPED(kl_stacks) struct kl_stacks stacks = { 0 };
	KL_SCOPED(kl_profile) struct kl_profile up = { 0 }; // With the functions of the stacks.
	KL_TRY(kl_stacks_load_totals(&stacks, trace, KL_STACKS_BY_FUNCTION));
	KL_TRY(kl_profile_init(&up, trace));
	KL_TRY(invert(&stacks.profile, &up));
	int64_t depth = -1;
	for (uint32_t at = 0; (at = kl_profile_next(&up, at, &depth));) {
		const struct kl_branch *node = &up.nodes.items[at];
		struct kl_function function = kl_profile_function(&stacks.profile, node->function);
		KL_TRY(KL_ADD_ROW(sink, kl_trace_text(trace, function.name), kl_integer(depth),
				  kl_integer(node->total.samples), kl_integer(node->total.ns),
				  kl_percent(node->total.ns, up.nodes.items[0].total.ns),
				  KL_FUNCTION_VALUES(trace, function)));
	}
	return NULL;
}

const struct kl_analysis kl_analysis_topdown = {
	.name = "topdown",
	.summary = "sampled stacks, from callers to callees",
	.columns = { { "name", KL_UNIT_TREE_NAME },
		     { "depth", KL_UNIT_PLAIN },
		     { "self_samples", KL_UNIT_COUNT },
		     { "total_samples", KL_UNIT_COUNT },
		     { "self_ns", KL_UNIT_NS },
		     { "total_ns", KL_UNIT_NS },
		     { "percent", KL_UNIT_PERCENT },
		     KL_FUNCTION_COLUMNS },
	.layout = "total_ns percent self_ns name file",
	.need = &kl_need_samples,
	.compute = compute_topdown,
};

const struct kl_analysis kl_analysis_bottomup = {
	.name = "bottomup",
	.summary = "sampled self time, back to its callers",
	.columns = { { "name", KL_UNIT_TREE_NAME },
		     { "depth", KL_UNIT_PLAIN },
		     { "self_samples", KL_UNIT_COUNT },
		     { "self_ns", KL_UNIT_NS },
		     { "percent", KL_UNIT_PERCENT },
		     KL_FUNCTION_COLUMNS },
	.layout = "self_ns percent name file",
	.need = &kl_need_samples,
	.compute = compute_bottomup,
};
