// Most launches of HIP and CUDA fit a record of half the size. New pages of the spool are the
// larger part of what a launch costs.
#ifndef KL_SPOOL_BRIEF_LAUNCH_H
#define KL_SPOOL_BRIEF_LAUNCH_H

#include "spool/format.h"

struct kl_brief_launch_record {
	uint64_t correlation, queue;
	uint32_t duration_ticks, grid_x, group_bytes;
	uint16_t grid_y, grid_z, workgroup[3];
	uint8_t kind, flags;
};
_Static_assert(sizeof(struct kl_brief_launch_record) == 40, "layout");

// Whether the launch, which ends at this time, loses nothing in the brief form.
KL_INLINE bool kl_launch_is_brief(const struct kl_launch_record *launch, uint64_t ticks)
{
	__auto_type kernel = &launch->shape.kernel;
	uint64_t in_16_bits = kernel->grid[1] | kernel->grid[2] | kernel->workgroup[0] |
			      kernel->workgroup[1] | kernel->workgroup[2];
	return !kl_op_is_copy(launch->kind) &&
	       !(launch->task | launch->device | launch->kernel | kernel->private_bytes) &&
	       ((ticks - launch->start_ticks) | kernel->grid[0]) <= UINT32_MAX &&
	       in_16_bits <= UINT16_MAX;
}

KL_INLINE struct kl_brief_launch_record kl_launch_abridge(const struct kl_launch_record *launch,
							  uint64_t ticks)
{
	__auto_type kernel = &launch->shape.kernel;
	return (struct kl_brief_launch_record){
		launch->correlation,
		launch->queue,
		(uint32_t)(ticks - launch->start_ticks),
		(uint32_t)kernel->grid[0],
		kernel->group_bytes,
		(uint16_t)kernel->grid[1],
		(uint16_t)kernel->grid[2],
		{ (uint16_t)kernel->workgroup[0], (uint16_t)kernel->workgroup[1],
		  (uint16_t)kernel->workgroup[2] },
		(uint8_t)launch->kind,
		(uint8_t)launch->flags,
	};
}

static inline struct kl_launch_record kl_launch_expand(const struct kl_brief_launch_record *brief,
						       uint64_t ticks)
{
	const uint16_t *group = brief->workgroup;
	return (struct kl_launch_record){
		.start_ticks = ticks - KL_MIN(brief->duration_ticks, ticks),
		.correlation = brief->correlation,
		.queue = brief->queue,
		.kind = brief->kind,
		.flags = brief->flags,
		.shape.kernel = { { brief->grid_x, brief->grid_y, brief->grid_z },
				  { group[0], group[1], group[2] },
				  brief->group_bytes },
	};
}

#endif
