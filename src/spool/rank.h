// A process's place in a job, as its launcher's variables tell it.
#ifndef KL_SPOOL_RANK_H
#define KL_SPOOL_RANK_H

#include "base/compiler.h"

// A launcher is often started by one that comes earlier here.
enum kl_launcher {
	KL_LAUNCHER_NONE,
	KL_LAUNCHER_SLURM,
	KL_LAUNCHER_MPI,
	KL_LAUNCHER_TORCH,
};

struct kl_rank {
	uint32_t launcher;
	int32_t number, size;
	int32_t local; // Among those of its host; -1 if unknown.
};

// All zero outside a job.
struct kl_rank kl_rank_find(void);

#endif
