// Joins one process's launches with the work that they caused, and puts that on the host's clock.
#ifndef KL_COLLECT_OPS_H
#define KL_COLLECT_OPS_H

#include "collect/draft.h"

// A launch and its op, of which either may arrive first.
struct kl_op {
	uint64_t correlation;
	bool has_launch, has_times;
	enum kl_op_kind kind;
	uint32_t device, queue; // Indexes in the trace's devices and in kl_ops.queues.
	uint32_t name_id, path, region_chain;
	int64_t api_id, call_start_ns, call_end_ns;
	int64_t queued_ns, start_ns, end_ns; // On the device's clock.
	int64_t report_ns;		     // A time on the host's clock that is after the end.
	int64_t offset_ns;		     // From the device's clock to the host's.
	int64_t ceiling_ns;		     // What the true offset cannot exceed.
};

struct kl_queue {
	int64_t id, op_count;
	int64_t device_end_ns, host_end_ns; // Of the last op.
};

// The best bounds so far on a device's offset, and when they held.
struct kl_offset_bound {
	bool is_known;
	int64_t offset_ns, ceiling_ns, time_ns;
};

// A zeroed one is empty.
struct kl_ops {
	KL_VEC(struct kl_op) waiting;
	struct kl_map waiting_by_correlation;
	KL_VEC(struct kl_op) joined;
	KL_VEC(struct kl_queue) queues;
	struct kl_map queues_by_handle;
	KL_VEC(struct kl_offset_bound) bounds; // By device.
};

// The index of the device in the trace, which is its gpuId.
uint32_t kl_ops_device(struct kl_draft *draft, const struct kl_name_record *name);

// `op` has what the collector knows of the launch: device, name, path, chain, row and times.
void kl_ops_add_launch(struct kl_ops *ops, struct kl_draft *draft,
		       const struct kl_launch_record *launch, struct kl_op op);
void kl_ops_add_times(struct kl_ops *ops, struct kl_draft *draft, const struct kl_op_record *times,
		      int64_t report_ns);

// Writes the ops that have both halves.
void kl_ops_flush(struct kl_ops *ops, struct kl_draft *draft);

// Counts the launches that still wait as dropped.
void kl_ops_finish(struct kl_ops *ops, struct kl_draft *draft);
void kl_ops_deinit(struct kl_ops *ops);

void kl_ops_write_devices(struct kl_draft *draft);

#endif
