// Stands in for the parts of libcupti that need a driver. The rest, which walks buffers and names
// functions, is the real library's, whose path is -DREAL.
#include <dlfcn.h>
#include <pthread.h>
#include <stdlib.h>

#include "cuda_tool.h"

#ifndef REAL
#define REAL "libcupti.so"
#endif
#if CUPTI_API_VERSION < 130000
typedef CUpti_ActivityKernel9 kernel_record;
#else
typedef CUpti_ActivityKernel10 kernel_record;
#endif
typedef CUpti_ActivityMemcpy6 copy_record;
typedef CUpti_ActivityMemcpyPtoP4 peer_record;
typedef CUpti_ActivityMemset4 fill_record;

#define FORWARD(name, ...) return ((__typeof__(name) *)dlsym(real, #name))(__VA_ARGS__)

static void *real;
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static _Atomic CUpti_CallbackFunc subscribed;
static _Atomic bool domains[CUPTI_CB_DOMAIN_SIZE], kinds[CUPTI_ACTIVITY_KIND_COUNT];
static CUpti_TimestampCallbackFunc read_clock;
static CUpti_BuffersCallbackRequestFunc request;
static CUpti_BuffersCallbackCompleteFunc complete;
static uint8_t *current;
static size_t current_bytes, used_bytes;
static uint64_t lead_ns;

// For the tests to set and to read.
size_t standin_dropped;
size_t standin_timed_count;

static void on_call(CUpti_CallbackDomain domain, CUpti_CallbackId id,
		    const CUpti_CallbackData *data)
{
	CUpti_CallbackFunc callback = subscribed;
	if (callback && domains[domain])
		callback(NULL, domain, id, data);
}

static bool is_timed(uint32_t kind)
{
	CUpti_ActivityKind needed =
		kind == FILL ? CUPTI_ACTIVITY_KIND_MEMSET : CUPTI_ACTIVITY_KIND_MEMCPY;
	bool result = kind != BARRIER &&
		      kinds[kind == KERNEL ? CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL : needed];
	standin_timed_count += result;
	return result;
}

__attribute__((constructor)) static void start(void)
{
	static const struct standin_tool tool = { on_call, is_timed };
	standin_tool = &tool;
	if (!(real = dlopen(REAL, RTLD_NOW)))
		abort();
}

CUptiResult cuptiGetVersion(uint32_t *version)
{
	FORWARD(cuptiGetVersion, version);
}

CUptiResult cuptiGetCallbackName(CUpti_CallbackDomain domain, uint32_t cbid, const char **name)
{
	FORWARD(cuptiGetCallbackName, domain, cbid, name);
}

CUptiResult cuptiActivityGetNextRecord(uint8_t *buffer, size_t validBufferSizeBytes,
				       CUpti_Activity **record)
{
	FORWARD(cuptiActivityGetNextRecord, buffer, validBufferSizeBytes, record);
}

CUptiResult cuptiGetDeviceId(CUcontext context, uint32_t *deviceId)
{
	*deviceId = (uint32_t)(uintptr_t)context - 1;
	return CUPTI_SUCCESS;
}

CUptiResult cuptiSubscribe(CUpti_SubscriberHandle *subscriber, CUpti_CallbackFunc callback,
			   void *userdata)
{
	if (subscribed || getenv("STANDIN_REFUSES"))
		return CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED;
	subscribed = callback;
	*subscriber = (CUpti_SubscriberHandle)&subscribed;
	return userdata ? CUPTI_ERROR_NOT_SUPPORTED : CUPTI_SUCCESS;
}

CUptiResult cuptiUnsubscribe(CUpti_SubscriberHandle subscriber)
{
	*(_Atomic CUpti_CallbackFunc *)subscriber = NULL;
	return CUPTI_SUCCESS;
}

CUptiResult cuptiEnableDomain(uint32_t enable, CUpti_SubscriberHandle subscriber,
			      CUpti_CallbackDomain domain)
{
	domains[domain] = enable;
	return subscriber ? CUPTI_SUCCESS : CUPTI_ERROR_INVALID_PARAMETER;
}

CUptiResult cuptiActivityRegisterTimestampCallback(CUpti_TimestampCallbackFunc funcTimestamp)
{
	read_clock = funcTimestamp;
	return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityRegisterCallbacks(CUpti_BuffersCallbackRequestFunc funcBufferRequested,
					   CUpti_BuffersCallbackCompleteFunc funcBufferCompleted)
{
	request = funcBufferRequested;
	complete = funcBufferCompleted;
	return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityEnable(CUpti_ActivityKind kind)
{
	kinds[kind] = true;
	return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityDisable(CUpti_ActivityKind kind)
{
	kinds[kind] = false;
	return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityGetNumDroppedRecords(CUcontext context, uint32_t streamId, size_t *dropped)
{
	*dropped = __atomic_exchange_n(&standin_dropped, 0, __ATOMIC_SEQ_CST);
	return context || streamId ? CUPTI_ERROR_INVALID_PARAMETER : CUPTI_SUCCESS;
}

static void hand_over(void)
{
	if (current)
		complete(NULL, 0, current, current_bytes, used_bytes);
	current = NULL;
}

static void append(const void *record, size_t size_bytes)
{
	if (used_bytes + size_bytes > current_bytes)
		hand_over();
	if (!current) {
		request(&current, &current_bytes, &(size_t){ 0 });
		used_bytes = 0;
	}
	if (!current || (uintptr_t)current % 8)
		abort();
	memcpy(current + used_bytes, record, size_bytes);
	used_bytes += size_bytes;
}

#define APPEND(type, ...)                                                                          \
	append(&(type){ .start = work->start_ns                                                    \
					 ? work->start_ns + lead_ns + (uint64_t)work->skew_ns      \
					 : 0,                                                      \
			.end = work->end_ns ? work->end_ns + lead_ns + (uint64_t)work->skew_ns     \
					    : 0,                                                   \
			.deviceId = work->device,                                                  \
			.streamId = work->queue,                                                   \
			.correlationId = (uint32_t)work->correlation,                              \
			__VA_ARGS__ },                                                             \
	       sizeof(type))

// A copy whose first number of blocks is set goes to the device before that number.
static void report(const struct work *work)
{
	static const uint8_t directions[] = { 0, CUPTI_ACTIVITY_MEMCPY_KIND_HTOD,
					      CUPTI_ACTIVITY_MEMCPY_KIND_DTOH,
					      CUPTI_ACTIVITY_MEMCPY_KIND_DTOD };
	if (!work) {
		hand_over();
		return;
	}
	const int32_t *blocks = (const int32_t *)work->blocks,
		      *block = (const int32_t *)work->block;
	if (work->kind == KERNEL)
		APPEND(kernel_record, .kind = CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL,
		       .name = work->name, .gridX = blocks[0], .gridY = blocks[1],
		       .gridZ = blocks[2], .blockX = block[0], .blockY = block[1],
		       .blockZ = block[2], .staticSharedMemory = (int32_t)work->shared_bytes / 4,
		       .dynamicSharedMemory =
			       (int32_t)(work->shared_bytes - work->shared_bytes / 4));
	else if (work->kind == FILL)
		APPEND(fill_record, .kind = CUPTI_ACTIVITY_KIND_MEMSET, .value = 1,
		       .bytes = work->size_bytes);
	else if (blocks[0])
		APPEND(peer_record, .kind = CUPTI_ACTIVITY_KIND_MEMCPY2,
		       .copyKind = CUPTI_ACTIVITY_MEMCPY_KIND_PTOP, .bytes = work->size_bytes,
		       .srcDeviceId = work->device, .dstDeviceId = work->blocks[0] - 1);
	else
		APPEND(copy_record, .kind = CUPTI_ACTIVITY_KIND_MEMCPY,
		       .copyKind = directions[work->kind], .bytes = work->size_bytes);
}

CUptiResult cuptiActivityFlushAll(uint32_t flag)
{
	if (!request)
		return CUPTI_ERROR_INVALID_OPERATION;
	pthread_mutex_lock(&mutex);
	// An interruption only ever makes the lead seem larger.
	lead_ns = UINT64_MAX;
	for (int i = 0; i < 5; i++) {
		uint64_t now_ns = clock_ns(CLOCK_MONOTONIC);
		uint64_t seen_ns = (read_clock ? read_clock() : clock_ns(CLOCK_REALTIME)) - now_ns;
		lead_ns = seen_ns < lead_ns ? seen_ns : lead_ns;
	}
	standin_flush(flag & CUPTI_ACTIVITY_FLAG_FLUSH_FORCED, report);
	pthread_mutex_unlock(&mutex);
	return CUPTI_SUCCESS;
}
