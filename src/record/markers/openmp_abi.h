// What is used of omp-tools.h. Its ompt_data_t is a 64-bit word.
#ifndef KL_RECORD_MARKERS_OPENMP_ABI_H
#define KL_RECORD_MARKERS_OPENMP_ABI_H

#include <stdint.h>

enum kl_ompt_event {
	KL_OMPT_PARALLEL_BEGIN = 3,
	KL_OMPT_PARALLEL_END = 4,
	KL_OMPT_IMPLICIT_TASK = 7,
	KL_OMPT_SYNC_REGION = 23,
};

enum kl_ompt_endpoint {
	KL_OMPT_BEGIN = 1,
	KL_OMPT_END = 2,
};

enum kl_ompt_barrier {
	KL_OMPT_BARRIER_IMPLICIT = 2,
	KL_OMPT_BARRIER_PARALLEL = 9,
};

enum {
	KL_OMPT_TASK_INITIAL = 1
};

struct kl_ompt_tool {
	int (*initialize)(void *(*look_up)(const char *name), int device, uint64_t *data);
	void (*finalize)(uint64_t *data);
	uint64_t data;
};

#endif
