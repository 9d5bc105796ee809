// A device stamps an op as queued after its call began, so each launch gives a lower bound on the
// offset between the clocks. The best bound nearby is used, less an allowance for drift. It is
// short of the truth by the time that the quickest call takes to reach the stamp.
#include "collect/ops.h"

enum {
	DRIFT_DIVISOR = 2000, // The clocks are taken to drift by at most 500 ppm, as NTP may.
	NO_COPY = -1,
};

// Keeps differences of device times far from overflow. No clock has run for 73 years.
#define TIME_MASK (INT64_MAX / 4)
// The host's clock stands still in a suspend, while a device's may not.
#define SLACK_NS (3600 * KL_NS_PER_S)

static const struct {
	const char *type;
	int copy_kind; // As in RPD, which has it from HIP.
} kinds[KL_OP_KIND_COUNT] = {
	[KL_OP_KIND_KERNEL] = { KL_OP_KERNEL, NO_COPY },
	[KL_OP_KIND_HOST_TO_DEVICE] = { "CopyHostToDevice", 1 },
	[KL_OP_KIND_DEVICE_TO_HOST] = { "CopyDeviceToHost", 2 },
	[KL_OP_KIND_DEVICE_TO_DEVICE] = { "CopyDeviceToDevice", 3 },
	[KL_OP_KIND_COPY] = { "Copy", 4 },
	[KL_OP_KIND_FILL] = { "FillBuffer", NO_COPY },
	[KL_OP_KIND_MAP] = { "Map", NO_COPY },
	[KL_OP_KIND_UNMAP] = { "Unmap", NO_COPY },
	[KL_OP_KIND_MIGRATE] = { "Migrate", NO_COPY },
};

uint32_t kl_ops_device(struct kl_draft *draft, const struct kl_name_record *name)
{
	const char *platform = name->text + name->length;
	struct kl_device device = { kl_writer_string(draft->writer, name->text, name->length),
				    kl_writer_string(draft->writer, platform, name->file_length),
				    name->line };
	kl_vec_each (known, &draft->devices)
		if (known->name_id == device.name_id && known->platform_id == device.platform_id &&
		    known->index == device.index)
			return (uint32_t)(known - draft->devices.items);
	device.name = strndup(name->text, name->length);
	device.platform = strndup(platform, name->file_length);
	if (kl_draft_check(draft,
			   device.name && device.platform && kl_vec_push(&draft->devices, device)))
		return (uint32_t)draft->devices.count - 1;
	free(device.name);
	free(device.platform);
	return UINT32_MAX;
}

static struct kl_value address(uint64_t value, char text[static 19])
{
	char *start = text + 18;
	do
		*--start = "0123456789abcdef"[value & 15];
	while (value >>= 4);
	*--start = 'x';
	*--start = '0';
	return kl_text_n(start, (size_t)(text + 18 - start));
}

static void write_details(struct kl_draft *draft, const struct kl_launch_record *launch,
			  const struct kl_op *op)
{
	char stream[19], source[19], destination[19];
	const struct kl_path *chain = &draft->totals.region_chains.all.items[op->region_chain];
	KL_WRITE_INTEGERS(draft->writer, KL_TABLE_LAUNCH, op->api_id, op->path, chain->symbol);
	if (op->kind == KL_OP_KIND_KERNEL) {
		const uint64_t *grid = launch->kernel.grid;
		const uint32_t *group = launch->kernel.workgroup;
		KL_WRITE_ROW(draft->writer, KL_TABLE_KERNELAPI, op->api_id,
			     address(launch->queue, stream), kl_integer((int64_t)grid[0]),
			     kl_integer((int64_t)grid[1]), kl_integer((int64_t)grid[2]),
			     kl_integer(group[0]), kl_integer(group[1]), kl_integer(group[2]),
			     kl_integer(0), kl_integer(0), kl_integer(op->name_id));
	} else if (kinds[op->kind].copy_kind != NO_COPY) {
		KL_WRITE_ROW(draft->writer, KL_TABLE_COPYAPI, op->api_id,
			     address(launch->queue, stream),
			     kl_integer((int64_t)launch->copy.size_bytes), kl_integer(0),
			     kl_integer(0), kl_integer(kinds[op->kind].copy_kind),
			     address(launch->copy.destination, destination),
			     address(launch->copy.source, source), kl_integer(op->device),
			     kl_integer(op->device), kl_integer(launch->copy.is_blocking != 0),
			     kl_integer(0));
	}
}

// Takes out the half that was waiting for this one, if there is one.
static bool take_waiting(struct kl_ops *ops, uint64_t correlation, struct kl_op *ret)
{
	size_t place = kl_map_get(&ops->waiting_by_correlation, correlation);
	if (!place)
		return false;
	*ret = ops->waiting.items[place - 1];
	struct kl_op *moved = &ops->waiting.items[place - 1];
	*moved = ops->waiting.items[--ops->waiting.count];
	kl_map_set(&ops->waiting_by_correlation, moved->correlation, place);
	kl_map_set(&ops->waiting_by_correlation, correlation, 0);
	return true;
}

static void put(struct kl_ops *ops, struct kl_draft *draft, const struct kl_op *op)
{
	if (op->has_launch && op->has_times)
		kl_draft_check(draft, kl_vec_push(&ops->joined, *op));
	else
		kl_draft_check(draft, kl_vec_push(&ops->waiting, *op) &&
					      kl_map_set(&ops->waiting_by_correlation,
							 op->correlation, ops->waiting.count));
}

// A handle may be used again for a queue on another device.
static bool find_queue(struct kl_ops *ops, struct kl_draft *draft, uint64_t handle,
		       struct kl_op *op)
{
	uint64_t key = handle ^ (uint64_t)op->device << 48;
	size_t place = kl_map_get(&ops->queues_by_handle, key);
	if (!place) {
		struct kl_queue queue = { draft->devices.items[op->device].queue_count++ };
		place = ops->queues.count + 1;
		if (!kl_vec_push(&ops->queues, queue) ||
		    !kl_map_set(&ops->queues_by_handle, key, place))
			return false;
	}
	op->queue = (uint32_t)place - 1;
	while (ops->bounds.count <= op->device)
		if (!kl_vec_push(&ops->bounds, (struct kl_offset_bound){ 0 }))
			return false;
	return true;
}

void kl_ops_add_launch(struct kl_ops *ops, struct kl_draft *draft,
		       const struct kl_launch_record *launch, struct kl_op op)
{
	op.correlation = launch->correlation;
	op.kind = launch->kind;
	op.has_launch = true;
	if (!kl_draft_check(draft, op.device < draft->devices.count &&
					   find_queue(ops, draft, launch->queue, &op)))
		return;
	write_details(draft, launch, &op);
	struct kl_op times;
	if (take_waiting(ops, op.correlation, &times)) {
		op.has_times = times.has_times;
		op.queued_ns = times.queued_ns;
		op.start_ns = times.start_ns;
		op.end_ns = times.end_ns;
		op.report_ns = times.report_ns;
	}
	put(ops, draft, &op);
}

void kl_ops_add_times(struct kl_ops *ops, struct kl_draft *draft, const struct kl_op_record *times,
		      int64_t report_ns)
{
	struct kl_op op = { times->correlation };
	take_waiting(ops, op.correlation, &op);
	op.has_times = true;
	op.start_ns = (int64_t)(times->start_ns & TIME_MASK);
	op.end_ns = (int64_t)(times->end_ns & TIME_MASK);
	op.queued_ns = (int64_t)(times->queued_ns & TIME_MASK);
	if (!op.queued_ns || op.queued_ns > op.start_ns)
		op.queued_ns = op.start_ns;
	op.report_ns = report_ns;
	put(ops, draft, &op);
}

// An op lies between its launch and its report. A far longer one is garbage, and would swamp the
// sums.
static bool has_run(const struct kl_op *op)
{
	return op->start_ns && op->end_ns >= op->start_ns &&
	       op->end_ns - op->start_ns - SLACK_NS <= 2 * (op->report_ns - op->call_start_ns);
}

// Shares the best bounds between this op and the last one seen on its device.
static void tighten(struct kl_ops *ops, struct kl_op *op)
{
	struct kl_offset_bound *bound = &ops->bounds.items[op->device];
	if (!has_run(op))
		return;
	if (bound->is_known) {
		int64_t drift_ns = llabs(op->call_start_ns - bound->time_ns) / DRIFT_DIVISOR;
		int64_t offset_ns = KL_MAX(op->offset_ns, bound->offset_ns - drift_ns);
		int64_t ceiling_ns = KL_MIN(op->ceiling_ns, bound->ceiling_ns + drift_ns);
		// If they contradict each other, a clock has jumped. The op's own bounds still
		// hold.
		bool is_sound = offset_ns <= ceiling_ns || op->offset_ns > op->ceiling_ns;
		op->offset_ns = is_sound ? offset_ns : op->offset_ns;
		op->ceiling_ns = is_sound ? ceiling_ns : op->ceiling_ns;
	}
	// Whatever the drift, an op does not end after its report.
	op->offset_ns = KL_MIN(op->offset_ns, op->report_ns - op->end_ns);
	*bound = (struct kl_offset_bound){ true, op->offset_ns, op->ceiling_ns, op->call_start_ns };
}

static void write_op(struct kl_ops *ops, struct kl_draft *draft, const struct kl_op *op)
{
	struct kl_queue *queue = &ops->queues.items[op->queue];
	int64_t duration_ns = op->end_ns - op->start_ns;
	int64_t start_ns = KL_MAX(op->start_ns + op->offset_ns, op->call_start_ns);
	// A change of offset must not make ops overlap that did not.
	if (queue->op_count && op->start_ns >= queue->device_end_ns)
		start_ns = KL_MAX(start_ns, queue->host_end_ns);
	queue->device_end_ns = op->end_ns;
	queue->host_end_ns = start_ns + duration_ns;

	int64_t id = KL_WRITE_INTEGERS(draft->writer, KL_TABLE_OP, 0, op->device, queue->id,
				       queue->op_count++, start_ns, start_ns + duration_ns,
				       op->name_id, kl_draft_string(draft, kinds[op->kind].type));
	KL_WRITE_INTEGERS(draft->writer, KL_TABLE_API_OPS, 0, op->api_id, id);
	draft->totals.paths.all.items[op->path].gpu_ns += duration_ns;
	draft->totals.region_chains.all.items[op->region_chain].gpu_ns += duration_ns;
	draft->health.events[KL_SOURCE_GPU]++;
	int64_t *error_ns = &draft->devices.items[op->device].clock_error_ns;
	*error_ns = KL_MAX(*error_ns, llabs(op->ceiling_ns - op->offset_ns));
}

static int compare_ops(const void *a, const void *b)
{
	uint64_t first = ((const struct kl_op *)a)->correlation;
	uint64_t second = ((const struct kl_op *)b)->correlation;
	return (first > second) - (first < second);
}

void kl_ops_flush(struct kl_ops *ops, struct kl_draft *draft)
{
	if (!ops->joined.count)
		return;
	qsort(ops->joined.items, ops->joined.count, sizeof(struct kl_op), compare_ops);
	kl_vec_each (op, &ops->joined) {
		op->offset_ns = op->call_start_ns - op->queued_ns;
		op->ceiling_ns =
			KL_MIN(op->call_end_ns - op->queued_ns, op->report_ns - op->end_ns);
	}
	for (size_t i = ops->joined.count; i--;)
		tighten(ops, &ops->joined.items[i]);
	kl_vec_each (op, &ops->joined) {
		tighten(ops, op);
		if (has_run(op)) {
			write_op(ops, draft, op);
			continue;
		}
		draft->health.dropped[KL_SOURCE_GPU]++;
		kl_health_remark(&draft->health, KL_SOURCE_GPU, KL_STATUS_INCOMPLETE,
				 "launched work failed, or the runtime gave no times for it");
	}
	ops->joined.count = 0;
}

void kl_ops_finish(struct kl_ops *ops, struct kl_draft *draft)
{
	kl_ops_flush(ops, draft);
	kl_vec_each (op, &ops->waiting)
		if (op->has_launch) {
			draft->health.dropped[KL_SOURCE_GPU]++;
			kl_health_remark(&draft->health, KL_SOURCE_GPU, KL_STATUS_INCOMPLETE,
					 "launched work had not finished when its process ended; "
					 "wait for the device before leaving");
		}
}

void kl_ops_deinit(struct kl_ops *ops)
{
	kl_vec_deinit(&ops->waiting);
	kl_map_deinit(&ops->waiting_by_correlation);
	kl_vec_deinit(&ops->joined);
	kl_vec_deinit(&ops->queues);
	kl_map_deinit(&ops->queues_by_handle);
	kl_vec_deinit(&ops->bounds);
}

void kl_ops_write_devices(struct kl_draft *draft)
{
	kl_vec_each (device, &draft->devices)
		KL_WRITE_ROW(draft->writer, KL_TABLE_DEVICE, 0,
			     kl_integer(device - draft->devices.items), kl_text(device->name),
			     kl_text(device->platform), kl_integer(device->clock_error_ns));
}
