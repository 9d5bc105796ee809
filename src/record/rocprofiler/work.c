#include "record/rocprofiler/work.h"

#include <pthread.h>

#include "base/map.h"
#include "record/hip/calls.h"
#include "record/hip/topology.h"
#include "record/names.h"
#include "record/runtime/pauses.h"

// Copies are not on a queue, so they get one of their own.
#define COPY_QUEUE UINT32_MAX

static const enum kl_op_kind copy_kinds[] = {
	KL_OP_KIND_COPY,
	[KL_SDK_HOST_TO_HOST] = KL_OP_KIND_HOST_TO_HOST,
	[KL_SDK_HOST_TO_DEVICE] = KL_OP_KIND_HOST_TO_DEVICE,
	[KL_SDK_DEVICE_TO_HOST] = KL_OP_KIND_DEVICE_TO_HOST,
	[KL_SDK_DEVICE_TO_DEVICE] = KL_OP_KIND_DEVICE_TO_DEVICE,
};

static struct kl_map devices_by_agent; // Filled before there is any work.
static uint32_t first_device;
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static struct kl_map names_by_kernel;

int kl_sdk_on_agents(int version KL_UNUSED, const struct kl_sdk_agent *const *agents, size_t count,
		     void *data KL_UNUSED)
{
	for (size_t i = 0; i < count; i++) {
		const struct kl_sdk_agent *agent = agents[i];
		if (agent->type != KL_SDK_AGENT_GPU)
			continue;
		uint32_t name = kl_hip_name_location(agent->domain, agent->location);
		if (!name)
			name = kl_gpu_device(agent->product ? agent->product : "AMD GPU", "HIP", "",
					     (uint32_t)agent->index);
		kl_map_set(&devices_by_agent, agent->id, name);
		first_device = first_device ? first_device : name;
	}
	return 0;
}

void kl_sdk_add_kernel(const struct kl_sdk_kernel_symbol *symbol)
{
	uint32_t name =
		symbol->name ? kl_name_of(KL_NAME_KERNEL, symbol->name, strlen(symbol->name)) : 0;
	pthread_mutex_lock(&mutex);
	kl_map_set(&names_by_kernel, symbol->kernel, name);
	pthread_mutex_unlock(&mutex);
}

static uint32_t device_of(uint64_t agent)
{
	return (uint32_t)kl_map_get(&devices_by_agent, agent);
}

static void describe_dispatch(const struct kl_sdk_work *record, struct kl_work_record *work)
{
	work->kind = KL_OP_KIND_KERNEL;
	work->queue = (uint32_t)record->dispatch.queue;
	work->device = device_of(record->dispatch.agent);
	pthread_mutex_lock(&mutex);
	work->kernel = (uint32_t)kl_map_get(&names_by_kernel, record->dispatch.kernel);
	pthread_mutex_unlock(&mutex);
	for (size_t i = 0; i < 3; i++) {
		work->shape.kernel.grid[i] = record->dispatch.grid[i];
		work->shape.kernel.workgroup[i] = record->dispatch.workgroup[i];
	}
	work->shape.kernel.group_bytes = record->dispatch.group_bytes;
	work->shape.kernel.private_bytes = record->dispatch.private_bytes;
}

static void describe_copy(const struct kl_sdk_work *record, struct kl_work_record *work)
{
	__auto_type copy = &work->shape.copy;
	work->kind = copy_kinds[record->operation < KL_COUNT(copy_kinds) ? record->operation : 0];
	work->queue = COPY_QUEUE;
	copy->size_bytes = record->copy.size_bytes;
	copy->source_device = device_of(record->copy.source_agent);
	copy->destination_device = device_of(record->copy.destination_agent);
	work->device = copy->source_device ? copy->source_device : copy->destination_device;
	// One between two CPUs is done by some GPU's engine.
	work->device = work->device ? work->device : first_device;
}

void kl_sdk_on_buffer(uint64_t context KL_UNUSED, uint64_t buffer KL_UNUSED,
		      const struct kl_sdk_header *const *headers, size_t count,
		      void *data KL_UNUSED, uint64_t dropped)
{
	// The SDK's count goes on from one call to the next.
	static _Atomic uint64_t known_dropped;
	uint64_t earlier = atomic_exchange(&known_dropped, dropped);
	kl_gpu_count_lost(dropped >= earlier ? dropped - earlier : dropped);

	for (size_t i = 0; i < count; i++) {
		const struct kl_sdk_work *record = headers[i]->payload;
		uint32_t kind = headers[i]->kind;
		if (headers[i]->category != KL_SDK_CATEGORY_TRACING ||
		    (kind != KL_SDK_BUFFER_DISPATCH && kind != KL_SDK_BUFFER_COPY))
			continue;
		struct kl_work_record work = { kl_gpu_correlation(KL_SOURCE_HIP,
								  record->correlation) };
		if (kl_pauses_cover(work.correlation))
			continue;
		kl_hip_convert_times(record->start_ns, record->end_ns, &work);
		(kind == KL_SDK_BUFFER_COPY ? describe_copy : describe_dispatch)(record, &work);
		kl_gpu_work(&work, true);
	}
}
