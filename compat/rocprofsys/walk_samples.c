#include "rocprofsys/walk.h"

struct tally {
	struct kl_graph *graphs;
	struct kl_stacks stacks;
	struct kl_map last_row_by_node; // So that a flat graph counts a recursive function once.
	uint64_t row_count;
};

static void tally_cleanup(struct tally *tally)
{
	kl_stacks_cleanup(&tally->stacks);
	kl_map_deinit(&tally->last_row_by_node);
}

static void count_stack(struct tally *tally, enum kl_graph_kind kind, const uint32_t *functions,
			size_t count, const struct kl_sample *row)
{
	struct kl_graph *graph = &tally->graphs[kind];
	uint32_t at =
		kl_graph_root(graph, kl_map_key((uint32_t)row->pid, (uint32_t)row->tid), row->pid);
	kl_statistics_add(&graph->nodes.items[at].inclusive, row->weight.samples, row->weight.ns);
	// From the innermost frame, a flat graph meets each function first where it has self time.
	for (size_t step = 0; step < count; step++) {
		size_t i = graph->is_flat ? count - 1 - step : step;
		at = kl_graph_child(graph, at,
				    kl_profile_function(&tally->stacks.profile, functions[i]).name);
		uint64_t key = kl_map_key(kind, at);
		if (graph->is_flat && kl_map_get(&tally->last_row_by_node, key) == tally->row_count)
			continue;
		graph->failed |= graph->is_flat &&
				 !kl_map_set(&tally->last_row_by_node, key, tally->row_count);
		struct kl_graph_node *node = &graph->nodes.items[at];
		kl_statistics_add(&node->inclusive, row->weight.samples, row->weight.ns);
		kl_statistics_add(&node->exclusive, row->weight.samples,
				  i == count - 1 ? row->weight.ns : 0);
	}
}

static struct kl_error *count_row(void *state, const struct kl_sample *row)
{
	struct tally *tally = state;
	size_t count = 0;
	const uint32_t *functions = kl_profile_path(&tally->stacks.profile, row->node, &count);
	if (!functions)
		return kl_error_nomem();
	tally->row_count++;
	for (enum kl_graph_kind kind = KL_GRAPH_WALL_SAMPLES; kind < KL_GRAPH_COUNT; kind++)
		if (kind != KL_GRAPH_CPU_SAMPLES || row->state <= KL_SAMPLE_KERNEL)
			count_stack(tally, kind, functions, count, row);
	return NULL;
}

struct kl_error *kl_walk_samples(struct kl_trace *trace, struct kl_graph *graphs)
{
	KL_SCOPED(tally) struct tally tally = { graphs };
	KL_TRY(kl_stacks_load(&tally.stacks, trace, KL_STACKS_BY_FUNCTION));
	return kl_samples_each(&tally.stacks, NULL,
			       (struct kl_sample_visitor){ count_row, &tally, true });
}
