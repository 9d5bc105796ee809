#include "collect/devices.h"

static const char *const op_types[KL_OP_KIND_COUNT] = {
	[KL_OP_KIND_KERNEL] = KL_OP_KERNEL,
	[KL_OP_KIND_HOST_TO_DEVICE] = "CopyHostToDevice",
	[KL_OP_KIND_DEVICE_TO_HOST] = "CopyDeviceToHost",
	[KL_OP_KIND_DEVICE_TO_DEVICE] = "CopyDeviceToDevice",
	[KL_OP_KIND_HOST_TO_HOST] = "CopyHostToHost",
	[KL_OP_KIND_COPY] = "Copy",
	[KL_OP_KIND_FILL] = "FillBuffer",
	[KL_OP_KIND_MAP] = "Map",
	[KL_OP_KIND_UNMAP] = "Unmap",
	[KL_OP_KIND_MIGRATE] = "Migrate",
	[KL_OP_KIND_BARRIER] = KL_OP_BARRIER,
};

enum {
	GPU_STRIDE = 1000 // RPD takes what is above it for a node.
};

static bool is_same(const struct kl_device *a, const struct kl_device *b)
{
	// The index of a device with an address may depend on what its process was shown.
	return !strcmp(a->name, b->name) && !strcmp(a->platform, b->platform) &&
	       !strcmp(a->address, b->address) && (*a->address || a->index == b->index);
}

static bool is_taken(const struct kl_draft *draft, int64_t id)
{
	kl_vec_each (device, &draft->devices)
		if (device->id == id)
			return true;
	return false;
}

// A device keeps the number that its vendor's tools show, unless another has that already.
static int64_t choose_id(const struct kl_draft *draft, uint32_t index)
{
	if (index < GPU_STRIDE && !is_taken(draft, index))
		return index;
	int64_t highest = -1;
	kl_vec_each (device, &draft->devices)
		highest = KL_MAX(highest, device->id);
	return highest + 1;
}

uint32_t kl_devices_find(struct kl_draft *draft, const struct kl_name_record *name)
{
	const char *file = name->text + name->length;
	size_t skipped = KL_MIN(strnlen(file, name->file_length) + 1, name->file_length);
	struct kl_device device = { strndup(name->text, name->length),
				    strndup(file, name->file_length),
				    strndup(file + skipped, name->file_length - skipped),
				    name->line, choose_id(draft, name->line) };
	uint32_t place = UINT32_MAX;
	if (kl_draft_check(draft, device.name && device.platform && device.address)) {
		for (place = 0; place < draft->devices.count; place++)
			if (is_same(&draft->devices.items[place], &device))
				break;
		if (place == draft->devices.count &&
		    kl_draft_check(draft, kl_vec_push(&draft->devices, device)))
			return place;
	}
	free(device.name);
	free(device.platform);
	free(device.address);
	return place < draft->devices.count ? place : UINT32_MAX;
}

int64_t kl_devices_find_at(struct kl_draft *draft, const char *address, const char *name,
			   uint32_t index)
{
	kl_vec_each (device, &draft->devices)
		if (*address && !strcasecmp(device->address, address))
			return device->id;
	struct kl_device device = { strdup(name), strdup(""), strdup(address), index,
				    choose_id(draft, index) };
	if (!kl_draft_check(draft, device.name && device.platform && device.address &&
					   kl_vec_push(&draft->devices, device))) {
		free(device.name);
		free(device.platform);
		free(device.address);
	}
	return device.id;
}

void kl_devices_write(struct kl_draft *draft)
{
	kl_vec_each (device, &draft->devices)
		KL_WRITE_ROW(draft->writer, KL_TABLE_DEVICE, 0, kl_integer(device->id),
			     kl_text(device->name), kl_text(device->platform),
			     kl_integer(device->clock_error_ns), kl_text(device->address));
}

struct kl_queue *kl_queues_find(struct kl_queues *queues, struct kl_draft *draft, uint32_t device,
				uint64_t handle)
{
	// A handle may be used again for a queue on another device.
	uint64_t key = handle ^ (uint64_t)device << 48;
	size_t place = kl_map_get(&queues->by_handle, key);
	if (place)
		return &queues->all.items[place - 1];
	if (!kl_draft_check(draft, device < draft->devices.count))
		return NULL;
	struct kl_queue queue = { device, draft->devices.items[device].queue_count++ };
	return kl_draft_check(draft, kl_vec_push(&queues->all, queue) &&
					     kl_map_set(&queues->by_handle, key, queues->all.count))
		       ? &kl_vec_last(&queues->all)
		       : NULL;
}

void kl_queues_deinit(struct kl_queues *queues)
{
	kl_vec_deinit(&queues->all);
	kl_map_deinit(&queues->by_handle);
}

int64_t kl_queue_add_op(struct kl_queue *queue, struct kl_draft *draft,
			const struct kl_cause *cause, const struct kl_placed_op *op)
{
	struct kl_device *device = &draft->devices.items[queue->device];
	int64_t duration_ns = op->end_ns - op->start_ns;
	int64_t start_ns = KL_MAX(op->start_ns + op->offset_ns, cause->start_ns);
	// A change of offset must not make ops overlap that did not.
	if (queue->op_count && op->start_ns >= queue->device_end_ns)
		start_ns = KL_MAX(start_ns, queue->host_end_ns);
	queue->device_end_ns = op->end_ns;
	queue->host_end_ns = start_ns + duration_ns;
	device->clock_error_ns = KL_MAX(device->clock_error_ns, op->error_ns);

	if (kl_unlikely(!draft->op_types[op->kind]))
		draft->op_types[op->kind] = kl_draft_string(draft, op_types[op->kind]);
	int64_t id = KL_WRITE_INTEGERS(draft->writer, KL_TABLE_OP, 0, device->id, queue->id,
				       queue->op_count++, start_ns, start_ns + duration_ns,
				       op->name_id, draft->op_types[op->kind]);
	draft->health.events[KL_SOURCE_GPU]++;
	if (!cause->api_id)
		return id;
	// A link has the id of its op, so that it can be found without an index.
	KL_WRITE_INTEGERS(draft->writer, KL_TABLE_API_OPS, id, cause->api_id, id);
	// A barrier only waits.
	if (op->kind != KL_OP_KIND_BARRIER) {
		draft->totals.paths.all.items[cause->path].gpu_ns += duration_ns;
		draft->totals.region_chains.all.items[cause->region_chain].gpu_ns += duration_ns;
	}
	return id;
}

void kl_queue_drop_op(struct kl_draft *draft)
{
	draft->health.dropped[KL_SOURCE_GPU]++;
	kl_health_remark(&draft->health, KL_SOURCE_GPU, KL_STATUS_INCOMPLETE,
			 "launched work failed, or the runtime gave no times for it");
}
