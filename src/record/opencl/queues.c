// Only a queue with profiling on has times, so it is turned on for all. A program that did not ask
// for it is shown the queue that it asked for.
#include <pthread.h>
#include <string.h>

#include "base/cleanup.h"
#include "base/map.h"
#include "record/opencl/call.h"

enum {
	MAX_PROPERTY_WORDS = 32
};

// The list that the program gave, with its terminator.
struct request {
	size_t count;
	cl_queue_properties words[MAX_PROPERTY_WORDS];
};

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
// Queue to request. An entry stays until its address is used again: the count of references that
// a runtime reports does not tell when a queue is gone.
static struct kl_map forced;

// `request` is NULL for a queue that was made as asked.
static void remember(cl_command_queue queue, const struct request *request)
{
	if (!queue)
		return;
	kl_gpu_drain_at_exit();
	struct request *copy = request ? malloc(sizeof(*copy)) : NULL;
	if (copy)
		*copy = *request;
	pthread_mutex_lock(&mutex);
	free(kl_cl_word((intptr_t)kl_map_get(&forced, (uintptr_t)queue)));
	if (!kl_map_set(&forced, (uintptr_t)queue, (uintptr_t)copy))
		free(copy);
	pthread_mutex_unlock(&mutex);
}

static bool recall(cl_command_queue queue, struct request *ret)
{
	pthread_mutex_lock(&mutex);
	const struct request *request = kl_cl_word((intptr_t)kl_map_get(&forced, (uintptr_t)queue));
	if (request)
		*ret = *request;
	pthread_mutex_unlock(&mutex);
	return request;
}

// Both functions that make a queue have the properties third.
static kl_word create_forced(struct kl_cl_call *call, kl_word properties,
			     const struct request *request)
{
	kl_word asked = call->arguments[2];
	bool is_recorded = kl_gpu_call_begin(&call->function->gpu);
	call->arguments[2] = properties;
	cl_command_queue queue = request ? kl_cl_invoke(call) : NULL;
	call->arguments[2] = asked;
	if (!queue) {
		request = NULL;
		queue = kl_cl_invoke(call);
	}
	if (is_recorded)
		kl_gpu_call_end(&call->function->gpu);
	remember(queue, request);
	return queue;
}

kl_word kl_cl_create_queue(struct kl_cl_call *call)
{
	intptr_t asked = (intptr_t)call->arguments[2];
	return create_forced(call, kl_cl_word(asked | CL_QUEUE_PROFILING_ENABLE),
			     asked & CL_QUEUE_PROFILING_ENABLE ? NULL : &(struct request){ 0 });
}

kl_word kl_cl_create_queue_with_properties(struct kl_cl_call *call)
{
	const cl_queue_properties *asked = call->arguments[2];
	cl_queue_properties list[MAX_PROPERTY_WORDS + 2] = { CL_QUEUE_PROPERTIES };
	struct request request = { 0 };
	size_t length = 2;
	for (; asked && asked[request.count]; request.count += 2) {
		if (request.count + 3 > MAX_PROPERTY_WORDS)
			return create_forced(call, NULL, NULL);
		const cl_queue_properties *pair = asked + request.count;
		if (pair[0] == CL_QUEUE_PROPERTIES) {
			list[1] = pair[1];
		} else {
			list[length++] = pair[0];
			list[length++] = pair[1];
		}
	}
	if (asked)
		memcpy(request.words, asked, ++request.count * sizeof(*asked));
	bool is_needless = list[1] & (CL_QUEUE_PROFILING_ENABLE | CL_QUEUE_ON_DEVICE);
	list[1] |= CL_QUEUE_PROFILING_ENABLE;
	return create_forced(call, list, is_needless ? NULL : &request);
}

kl_word kl_cl_get_queue_info(struct kl_cl_call *call)
{
	cl_uint name = (cl_uint)(uintptr_t)call->arguments[1];
	struct request request;
	if ((name != CL_QUEUE_PROPERTIES && name != CL_QUEUE_PROPERTIES_ARRAY) ||
	    !recall(call->arguments[0], &request))
		return kl_cl_forward(call);

	void *value = call->arguments[3];
	if (name == CL_QUEUE_PROPERTIES_ARRAY)
		call->arguments[3] = NULL;
	cl_int status = kl_cl_status(kl_cl_forward(call));
	if (status == CL_SUCCESS && name == CL_QUEUE_PROPERTIES_ARRAY)
		status = kl_cl_answer(request.words, request.count * sizeof(request.words[0]),
				      (size_t)call->arguments[2], value, call->arguments[4]);
	else if (status == CL_SUCCESS && value)
		*(cl_command_queue_properties *)value &= ~(cl_bitfield)CL_QUEUE_PROFILING_ENABLE;
	return kl_cl_word(status);
}

kl_word kl_cl_get_profiling_info(struct kl_cl_call *call)
{
	cl_command_queue queue = NULL;
	struct request request;
	kl_cl_next[call->loader].clGetEventInfo(call->arguments[0], CL_EVENT_COMMAND_QUEUE,
						sizeof(void *), &queue, NULL);
	if (!queue || !recall(queue, &request))
		return kl_cl_forward(call);
	call->arguments[3] = call->arguments[4] = NULL;
	kl_cl_forward(call);
	return kl_cl_word(CL_PROFILING_INFO_NOT_AVAILABLE);
}
