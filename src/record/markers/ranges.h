// The ranges of NVTX, ROCTx, OpenMP and Kokkos, as regions. They are followed while recording is
// paused too, so that each end meets its own beginning.
#ifndef KL_RECORD_MARKERS_RANGES_H
#define KL_RECORD_MARKERS_RANGES_H

#include "base/map.h"

struct kl_label {
	const char *text;
	size_t length;
	uint32_t name; // Its id as a region, or 0 if that has not been looked up.
};

// Each thread has a stack for each `domain`, which is any address. Both return the depth of the
// range, from 0, or -1 if there is none.
int kl_ranges_push(const void *domain, struct kl_label label);
int kl_ranges_pop(const void *domain);

// Ranges that any thread may end, by their ids. A zeroed one is empty.
struct kl_started_ranges {
	struct kl_map by_id;
	uint64_t last_id;
};

// Returns the id, which is a new one if `id` is 0.
uint64_t kl_ranges_start(struct kl_started_ranges *ranges, uint64_t id, struct kl_label label);
void kl_ranges_end(struct kl_started_ranges *ranges, uint64_t id);

#endif
