// Device work, from CUPTI's buffers of activity records.
#include <stdlib.h>

#include "record/cuda/cuda.h"
#include "record/names.h"
#include "record/runtime/call.h"
#include "record/runtime/pauses.h"
#include "record/session.h"

enum {
	// CUPTI keeps a buffer until all the work in it has ended, so a kill loses up to one. This
	// holds about a thousand kernels.
	BUFFER_BYTES = 256 * 1024
};

enum state {
	OFF,
	CHANGING,
	ON,
	STOPPED
};

static const enum kl_cupti_kind kinds[] = { KL_CUPTI_KERNEL, KL_CUPTI_COPY, KL_CUPTI_FILL,
					    KL_CUPTI_PEER_COPY };

static const enum kl_op_kind copy_kinds[] = {
	KL_OP_KIND_COPY,
	[KL_CUPTI_HTOD] = KL_OP_KIND_HOST_TO_DEVICE,
	[KL_CUPTI_HTOA] = KL_OP_KIND_HOST_TO_DEVICE,
	[KL_CUPTI_DTOH] = KL_OP_KIND_DEVICE_TO_HOST,
	[KL_CUPTI_ATOH] = KL_OP_KIND_DEVICE_TO_HOST,
	[KL_CUPTI_ATOA] = KL_OP_KIND_DEVICE_TO_DEVICE,
	[KL_CUPTI_ATOD] = KL_OP_KIND_DEVICE_TO_DEVICE,
	[KL_CUPTI_DTOA] = KL_OP_KIND_DEVICE_TO_DEVICE,
	[KL_CUPTI_DTOD] = KL_OP_KIND_DEVICE_TO_DEVICE,
	[KL_CUPTI_HTOH] = KL_OP_KIND_HOST_TO_HOST,
	[KL_CUPTI_PTOP] = KL_OP_KIND_DEVICE_TO_DEVICE,
};

static _Atomic enum state state = STOPPED;
static int64_t epoch_ns;

// A steady clock that starts out as CUPTI's own, CLOCK_REALTIME. So times do not jump when it is
// put in, and still suit a tool that takes CUPTI over.
static uint64_t read_clock(void)
{
	return (uint64_t)(kl_now_ns() + epoch_ns);
}

static void add(struct kl_work_record *work, uint32_t correlation, uint32_t device,
		uint64_t start_ns, uint64_t end_ns)
{
	work->correlation = kl_gpu_correlation(KL_SOURCE_CUDA, correlation);
	if (kl_pauses_cover(work->correlation))
		return;
	work->device = kl_cuda_name_device((int)device);
	if (start_ns && end_ns) {
		work->start_ns = (int64_t)(start_ns - (uint64_t)epoch_ns);
		work->end_ns = (int64_t)(end_ns - (uint64_t)epoch_ns);
	}
	kl_gpu_work(work, true);
}

static void add_kernel(const struct kl_cupti_kernel *record)
{
	struct kl_work_record work = { .kind = KL_OP_KIND_KERNEL, .queue = record->stream };
	if (record->name)
		work.kernel = kl_name_of(KL_NAME_KERNEL, record->name, strlen(record->name));
	for (size_t i = 0; i < 3; i++) {
		work.shape.kernel.grid[i] = (uint64_t)record->grid[i] * record->block[i];
		work.shape.kernel.workgroup[i] = record->block[i];
	}
	work.shape.kernel.group_bytes = record->static_bytes + record->dynamic_bytes;
	work.shape.kernel.private_bytes = record->local_bytes;
	add(&work, record->correlation, record->device, record->start_ns, record->end_ns);
}

static void add_copy(const struct kl_cupti_copy *record)
{
	struct kl_work_record work = { .kind = KL_OP_KIND_FILL,
				       .queue = record->stream,
				       .shape.copy.size_bytes = record->size_bytes };
	if (record->kind != KL_CUPTI_FILL)
		work.kind = copy_kinds[record->direction < KL_COUNT(copy_kinds) ? record->direction
										: 0];
	bool is_peer = record->kind == KL_CUPTI_PEER_COPY;
	if (is_peer) {
		work.shape.copy.source_device = kl_cuda_name_device((int)record->peer.source);
		work.shape.copy.destination_device =
			kl_cuda_name_device((int)record->peer.destination);
	}
	add(&work, is_peer ? record->peer.correlation : record->correlation, record->device,
	    record->start_ns, record->end_ns);
}

// Without a buffer, CUPTI counts the records as dropped.
static void give_buffer(uint8_t **ret, size_t *ret_size, size_t *ret_max_records)
{
	*ret = malloc(BUFFER_BYTES);
	*ret_size = *ret ? BUFFER_BYTES : 0;
	*ret_max_records = 0;
}

static void count_dropped(void *context, uint32_t stream)
{
	size_t dropped = 0;
	if (!kl_cupti.ActivityGetNumDroppedRecords(context, stream, &dropped))
		kl_gpu_count_lost(dropped);
}

static void take_buffer(void *context, uint32_t stream, uint8_t *buffer, size_t size KL_UNUSED,
			size_t valid_bytes)
{
	for (const uint32_t *record = NULL;
	     valid_bytes && kl_session_is_open() &&
	     !kl_cupti.ActivityGetNextRecord(buffer, valid_bytes, &record);)
		if (*record == KL_CUPTI_KERNEL)
			add_kernel((const struct kl_cupti_kernel *)record);
		else if (*record == KL_CUPTI_COPY || *record == KL_CUPTI_FILL ||
			 *record == KL_CUPTI_PEER_COPY)
			add_copy((const struct kl_cupti_copy *)record);
	free(buffer);
	count_dropped(context, stream);
}

// No thread waits for another here: it may be within a callback, with a lock of CUPTI's.
static void change(enum state from, enum state to)
{
	if (!atomic_compare_exchange_strong(&state, &from, CHANGING))
		return;
	for (size_t i = 0; i < KL_COUNT(kinds); i++)
		if (to == ON)
			KL_CUPTI_FAILS(ActivityEnable, kinds[i]);
		else
			kl_cupti.ActivityDisable(kinds[i]);
	enum state changing = CHANGING;
	atomic_compare_exchange_strong(&state, &changing, to);
}

void kl_cuda_activity_follow(bool is_recording)
{
	if (is_recording && state == OFF)
		change(OFF, ON);
	else if (!is_recording && state == ON && !kl_calls_await_work())
		change(ON, OFF);
}

bool kl_cuda_activity_start(void)
{
	if (!epoch_ns)
		epoch_ns = kl_clock_lead_ns(CLOCK_REALTIME);
	// If this fails, CUPTI's own clock gives the same times, until it is set.
	kl_cupti.ActivityRegisterTimestampCallback(read_clock);
	if (KL_CUPTI_FAILS(ActivityRegisterCallbacks, give_buffer, take_buffer))
		return false;
	state = OFF;
	kl_cuda_activity_follow(kl_session_is_recording());
	return true;
}

void kl_cuda_activity_flush(void)
{
	kl_cupti.ActivityFlushAll(KL_CUPTI_FLUSH_FORCED);
	count_dropped(NULL, 0);
}

void kl_cuda_activity_stop(void)
{
	change(ON, STOPPED);
	state = STOPPED;
	kl_cuda_activity_flush();
}
