#include "import/feed.h"

#include <math.h>

#include "base/demangle.h"
#include "base/hash.h"

struct tied {
	int64_t id; // Of the call or the op.
	struct kl_tie tie;
	struct kl_op_shape shape;
};

static int64_t on_node(const struct kl_feed *feed, int64_t id, uint64_t stride)
{
	return (int64_t)((uint64_t)id + (uint64_t)feed->node * stride);
}

static uint32_t string(struct kl_feed *feed, const char *text)
{
	return kl_writer_string(feed->copier.writer, text, strlen(text));
}

static uint64_t key_of(struct kl_tie tie)
{
	return kl_hash_word((uint64_t)tie.scope) ^ (uint64_t)tie.number;
}

static void keep(struct kl_feed *feed, struct kl_spill *spill, struct tied tied,
		 const struct kl_op_shape *shape)
{
	tied.shape = shape ? *shape : tied.shape;
	spill->item_bytes = sizeof(tied);
	struct kl_error *err = kl_spill_add(spill, &tied);
	if (err)
		kl_writer_fail(feed->copier.writer, err);
}

int64_t kl_feed_call(struct kl_feed *feed, struct kl_span span, const char *domain,
		     const char *name, const char *args, struct kl_tie tie,
		     const struct kl_op_shape *shape)
{
	struct kl_api_names names = { string(feed, name), string(feed, domain),
				      kl_writer_ustring(feed->copier.writer, args, strlen(args)) };
	span.pid = on_node(feed, span.pid, KL_PID_STRIDE);
	span.tid = on_node(feed, span.tid, KL_PID_STRIDE);
	int64_t id = kl_nesting_call(&feed->copier, span, &names);
	feed->event_count++;
	// A driver's call may share its number with the runtime's call round it, which comes first.
	if (!tie.number || kl_map_get(&feed->launch_by_tie, key_of(tie)))
		return id;
	keep(feed, &feed->launches, (struct tied){ id }, shape);
	kl_copier_check(&feed->copier,
			kl_map_set(&feed->launch_by_tie, key_of(tie), feed->launches.count) &&
				(!tie.scope || kl_map_set(&feed->launch_by_tie,
							  key_of((struct kl_tie){ tie.number }),
							  feed->launches.count)));
	return id;
}

static uint32_t kernel_string(struct kl_feed *feed, const char *name)
{
	size_t length = kl_kernel_measure(name);
	uint32_t id = kl_writer_string(feed->copier.writer, name, length);
	uint32_t plain = strncmp(name, "_Z", 2) ? id : (uint32_t)kl_map_get(&feed->plain_names, id);
	if (plain)
		return plain;
	KL_SCOPED(kl_buffer) struct kl_buffer text = { 0 };
	kl_demangle(&text, name, length);
	plain = string(feed, kl_buffer_text(&text));
	kl_copier_check(&feed->copier, !text.failed && kl_map_set(&feed->plain_names, id, plain));
	return plain;
}

int64_t kl_feed_op(struct kl_feed *feed, struct kl_span span, const char *type, const char *name,
		   struct kl_tie tie, const struct kl_op_shape *shape)
{
	struct kl_op_row row = { on_node(feed, span.pid, KL_GPU_STRIDE),
				 span.tid,
				 0,
				 span.start_ns,
				 span.end_ns,
				 kernel_string(feed, name),
				 string(feed, type),
				 tie.scope,
				 span.tid == KL_NO_QUEUE };
	row.queue = row.is_queue_unknown ? 0 : row.queue;
	int64_t id = kl_import_ops_add(&feed->copier, &feed->copier.nesting.ops, &row);
	if (!id)
		return 0;
	keep(feed, &feed->ops, (struct tied){ id, tie }, shape);
	kl_copier_check(&feed->copier, kl_map_set(&feed->used_devices, (uint64_t)span.pid, true));
	feed->event_count++;
	return id;
}

void kl_feed_counter(struct kl_feed *feed, struct kl_span span, const char *name, double value)
{
	KL_WRITE_ROW(feed->copier.writer, KL_TABLE_COUNTER, 0,
		     kl_integer(on_node(feed, span.pid, KL_PID_STRIDE)),
		     kl_integer(on_node(feed, span.tid, KL_PID_STRIDE)), kl_integer(span.start_ns),
		     kl_integer(string(feed, name)), isnan(value) ? kl_null() : kl_real(value));
	kl_copier_span(&feed->copier, span.start_ns, span.start_ns);
	feed->event_count++;
}

const char *kl_feed_redact(struct kl_feed *feed, const char *text)
{
	// Most are names of operators, millions of times over.
	if (!strpbrk(text, " =/") || kl_starts_with(text, "autograd::"))
		return text;
	feed->redacted.count = 0;
	kl_redactor_learn_environment(&feed->redactor);
	kl_redactor_add(&feed->redactor, &feed->redacted, text, strlen(text));
	kl_copier_check(&feed->copier, !feed->redacted.failed);
	return kl_buffer_text(&feed->redacted);
}

void kl_feed_name(struct kl_feed *feed, int64_t pid, int64_t tid, const char *name)
{
	struct kl_nesting *nesting = &feed->copier.nesting;
	pid = on_node(feed, pid, KL_PID_STRIDE);
	uint64_t key =
		tid == -1 ? (uint64_t)pid
			  : kl_map_key((uint32_t)pid, (uint32_t)on_node(feed, tid, KL_PID_STRIDE));
	kl_copier_check(&feed->copier,
			kl_map_set(tid == -1 ? &nesting->process_names : &nesting->thread_names,
				   key, kl_copier_text(&feed->copier, kl_feed_redact(feed, name))));
}

void kl_feed_name_device(struct kl_feed *feed, int64_t device, const char *name)
{
	uint32_t text = kl_copier_text(&feed->copier, name);
	bool is_common = !feed->common_device_name || feed->common_device_name == text;
	feed->common_device_name = is_common ? (int64_t)text : -1;
	kl_copier_check(&feed->copier, kl_map_set(&feed->device_names, (uint64_t)device, text));
}

const char *kl_feed_copy_type(const char *words)
{
	static const char *const types[][4] = {
		{ "CopyHostToDevice", "HtoD", "HOST_TO_DEVICE" },
		{ "CopyDeviceToHost", "DtoH", "DEVICE_TO_HOST" },
		{ "CopyDeviceToDevice", "DtoD", "DEVICE_TO_DEVICE", "PtoP" },
		{ "CopyHostToHost", "HtoH", "HOST_TO_HOST" },
	};
	for (size_t i = 0; i < KL_COUNT(types); i++)
		for (size_t j = 0; j < KL_COUNT(*types) && types[i][j]; j++)
			if (strcasestr(words, types[i][j]))
				return types[i][0];
	return "Copy";
}

// Returns whether the op has a call.
static bool settle_op(struct kl_feed *feed, const struct tied *op)
{
	uint64_t number = op->tie.number ? kl_map_get(&feed->launch_by_tie, key_of(op->tie)) : 0;
	const struct tied *call = number ? kl_spill_at(&feed->launches, number - 1) : NULL;
	struct kl_op_shape shape =
		call && !op->shape.size_bytes && !*op->shape.grid ? call->shape : op->shape;
	if (call)
		kl_nesting_link(&feed->copier, call->id, op->id);
	if (shape.size_bytes || *shape.grid)
		KL_WRITE_INTEGERS(feed->copier.writer, KL_TABLE_SHAPE, op->id, shape.size_bytes,
				  shape.grid[0], shape.grid[1], shape.grid[2], shape.workgroup[0],
				  shape.workgroup[1], shape.workgroup[2], shape.shared_bytes,
				  shape.private_bytes);
	return call;
}

static void forget(struct kl_feed *feed)
{
	kl_spill_cleanup(&feed->launches);
	kl_spill_cleanup(&feed->ops);
	kl_map_deinit(&feed->launch_by_tie);
	kl_map_deinit(&feed->device_names);
	kl_map_deinit(&feed->used_devices);
	feed->event_count = feed->node = feed->common_device_name = 0;
}

struct kl_error *kl_feed_settle(struct kl_feed *feed, const char *source)
{
	struct kl_copier *copier = &feed->copier;
	size_t loose_count = 0;
	for (size_t i = 0; i < feed->ops.count && !kl_feed_failed(feed); i++)
		loose_count += !settle_op(feed, kl_spill_at(&feed->ops, i));
	for (size_t i = 0; i < feed->used_devices.capacity; i++) {
		const struct kl_map_slot *slot = &feed->used_devices.slots[i];
		int64_t name = (int64_t)kl_map_get(&feed->device_names, slot->key)
				       ?: feed->common_device_name,
			none = kl_copier_text(copier, "");
		if (slot->value && name > 0)
			kl_copier_sum(copier, KL_TABLE_DEVICE,
				      (int64_t[KL_SUMS_MAX_COLUMNS]){
					      on_node(feed, (int64_t)slot->key, KL_GPU_STRIDE),
					      name, none, 0, none });
	}
	kl_copier_remark(copier, source, feed->event_count, "ok",
			 "another tool recorded these, and does not say what it lost");
	if (loose_count)
		kl_copier_remark(copier, source, 0, "note",
				 "%zu of %zu ops have no launching call in the input", loose_count,
				 feed->ops.count);
	forget(feed);
	return kl_nesting_settle(copier);
}

void kl_feed_cleanup(struct kl_feed *feed)
{
	forget(feed);
	kl_map_deinit(&feed->plain_names);
	kl_redactor_cleanup(&feed->redactor);
	kl_buffer_cleanup(&feed->redacted);
	kl_copier_deinit(&feed->copier);
	kl_metadata_deinit(&feed->metadata);
}
