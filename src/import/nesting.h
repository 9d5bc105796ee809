// Works out the totals that an input lacks, from how its calls nest on each thread. Its calls, ops
// and links go into the trace through these functions. A failure fails the writer.
#ifndef KL_IMPORT_NESTING_H
#define KL_IMPORT_NESTING_H

#include "base/spill.h"
#include "import/sums.h"
#include "store/writer.h"

struct kl_copier;

struct kl_span {
	int64_t pid, tid, start_ns, end_ns;
};

struct kl_op_row {
	int64_t device, queue, sequence, start_ns, end_ns;
	uint32_t name_id, type_id;
};

// A zeroed one is empty.
struct kl_nesting {
	struct kl_spill calls, busy_times; // In order of id.
	int64_t first_call, first_op;
	struct kl_map symbol_by_names;
	struct kl_map thread_names, process_names; // Each a number of kl_copier_text.
	bool has_threads;			   // The input lists its own threads and processes.
};

int64_t kl_nesting_call(struct kl_copier *copier, struct kl_span span,
			const struct kl_api_names *names);
int64_t kl_nesting_op(struct kl_copier *copier, const struct kl_op_row *op);

// Ops must come in order of id.
void kl_nesting_link(struct kl_copier *copier, int64_t api_id, int64_t op_id);

// Fills kl_symbol, kl_path, kl_launch, kl_thread and kl_process, and starts afresh.
struct kl_error *kl_nesting_settle(struct kl_copier *copier);

void kl_nesting_deinit(struct kl_nesting *nesting);

#endif
